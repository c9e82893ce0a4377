/* Records a body as it comes from a source, so that it can be read again from its start: a
 * request's for each attempt, and a failure's after the retries. */
#ifndef RETRYD_PROXY_REPLAY_H
#define RETRYD_PROXY_REPLAY_H

#include "wire/body.h"

struct replay_limits {
    uint64_t most;
    size_t small;             /* a body of up to this size */
    enum quota_use small_use; /* is charged as this, and a larger one as bulk */
};

struct replay {
    struct source *live; /* must outlast the replay, unless it has ended */
    struct loop *loop;
    struct replay_limits limits;
    struct segment *first, *last;
    uint64_t length, capacity; /* of the record */
    size_t charged;
    struct buffer trailers;
    bool has_ended;  /* the live source has */
    bool is_one_way; /* it records no more, and frees what has been read */
    bool has_lost;   /* so a new reader would not get the whole body */
};

/* Gives what has been recorded, and then goes on live. Several may read a body that is whole. */
struct replay_reader {
    struct source source;
    struct replay *replay;
    struct segment *segment; /* nullptr before the first */
    size_t offset;
    uint64_t position;
};

/* `first` has been read from the source already. A body of known length is charged in full at once,
 * or else is one-way from the start. */
void replay_open(struct replay *replay, struct piece first, struct source *live, struct loop *loop,
                 struct replay_limits limits);
void replay_close(struct replay *replay);

/* Reads ahead into the record. True if it stopped only to give others a turn. */
[[nodiscard]] bool replay_fill(struct replay *replay);

/* Whether replay_fill has more to do. */
static inline bool replay_is_filling(const struct replay *replay)
{
    return !replay->has_ended && !replay->is_one_way && replay->live->fault == FAULT_NONE;
}

static inline bool replay_is_whole(const struct replay *replay)
{
    return replay->has_ended && !replay->is_one_way;
}

void replay_reader_open(struct replay_reader *reader, struct replay *replay);

/* Frees what the only reader of a one-way replay has passed. Its last piece is then invalid. */
void replay_reader_trim(struct replay_reader *reader);

#endif
