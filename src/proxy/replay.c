#include "proxy/replay.h"

#include "base/memory.h"
#include "proxy/pump.h"

/* Large bodies are kept in parts of one size, so that what one frees is of use to the next. */
static constexpr size_t SEGMENT_MOST = 1024 * 1024;
static constexpr size_t GUESS_LEAST = 512;
static constexpr size_t GUESS_MOST = 256 * 1024;
static constexpr size_t FILL_STEP = 64 * 1024;

struct segment {
    struct segment *next;
    size_t length, capacity;
    char data[] __attribute__((counted_by(capacity)));
};

/* Whether a body of that length may be recorded, and the charge raised to `bytes`. */
static bool has_room(const struct replay *replay, uint64_t length, uint64_t bytes)
{
    const struct replay_limits *limits = &replay->limits;
    enum quota_use use = length <= limits->small ? limits->small_use : QUOTA_BULK;
    return length <= limits->most &&
           (bytes <= replay->charged ||
            quota_has_room(&replay->loop->quota, use, bytes - replay->charged));
}

static void charge_at_least(struct replay *replay, uint64_t bytes)
{
    if (bytes > replay->charged)
        quota_charge(&replay->loop->quota, &replay->charged, bytes);
}

static void free_first(struct replay *replay)
{
    struct segment *segment = replay->first;
    replay->first = segment->next;
    if (replay->first == nullptr)
        replay->last = nullptr;
    replay->capacity -= segment->capacity;
    bins_put(&replay->loop->bins, segment);
}

void replay_close(struct replay *replay)
{
    while (replay->first != nullptr)
        free_first(replay);
    buffer_free(&replay->trailers);
    if (replay->charged > 0)
        quota_charge(&replay->loop->quota, &replay->charged, 0);
}

static size_t room_in_last(const struct replay *replay)
{
    return replay->last != nullptr ? replay->last->capacity - replay->last->length : 0;
}

/* `pending` bytes have been read, and are not yet recorded. */
static size_t next_capacity(const struct replay *replay, size_t pending)
{
    if (replay->has_ended || replay->is_one_way)
        return pending;
    if (replay->live->left != LENGTH_UNKNOWN)
        return (size_t)least((int64_t)(pending + replay->live->left), SEGMENT_MOST);
    return (size_t)least(greatest((int64_t)(replay->length + pending), GUESS_LEAST), GUESS_MOST);
}

static void append(struct replay *replay, struct segment *segment, size_t capacity)
{
    segment->next = nullptr;
    segment->length = 0;
    segment->capacity = capacity;
    *(replay->last != nullptr ? &replay->last->next : &replay->first) = segment;
    replay->last = segment;
    replay->capacity += capacity;
    charge_at_least(replay, replay->capacity);
}

/* Makes room for more, unless the limits or a lack of memory say that the recording ends here. */
static bool try_to_grow(struct replay *replay, size_t pending)
{
    size_t capacity = next_capacity(replay, pending);
    bool fits = has_room(replay, replay->length + pending, replay->capacity + capacity);
    size_t size = sizeof(struct segment) + capacity;
    struct segment *segment = !fits                 ? nullptr
                              : size <= BINNED_MOST ? bins_take(&replay->loop->bins, size)
                                                    : memory_try(size);
    if (segment != nullptr)
        append(replay, segment, capacity);
    replay->is_one_way |= segment == nullptr;
    return segment != nullptr;
}

static void note_end(struct replay *replay, struct piece piece)
{
    if (piece.is_last && !replay->has_ended)
        buffer_add(&replay->trailers, piece.trailers);
    replay->has_ended = piece.is_last;
}

/* What has been read cannot be put back, so it is recorded even past the limits. */
static void record(struct replay *replay, struct piece piece)
{
    note_end(replay, piece);
    for (struct text rest = piece.data; rest.length > 0;) {
        if (room_in_last(replay) == 0 && !try_to_grow(replay, rest.length))
            append(replay, must(malloc(sizeof(struct segment) + rest.length)), rest.length);
        struct text part = text_first(rest, room_in_last(replay));
        memcpy(replay->last->data + replay->last->length, part.at, part.length);
        replay->last->length += part.length;
        replay->length += part.length;
        rest = text_after(rest, part.length);
    }
    replay->is_one_way |= replay->length > replay->limits.most;
}

void replay_open(struct replay *replay, struct piece first, struct source *live, struct loop *loop,
                 struct replay_limits limits)
{
    *replay = (struct replay){.live = live, .loop = loop, .limits = limits};
    uint64_t length = live->left == LENGTH_UNKNOWN ? 0 : first.data.length + live->left;
    replay->is_one_way = !has_room(replay, length, length);
    if (!replay->is_one_way)
        charge_at_least(replay, length);
    record(replay, first);
}

/* Saves a copy. Returns whether it got anything. */
static bool read_straight_in(struct replay *replay)
{
    struct source *live = replay->live;
    struct connection *connection =
        live->left != LENGTH_UNKNOWN && live->left >= CONNECTION_READ_ROOM ? source_raw(live)
                                                                           : nullptr;
    if (connection == nullptr || (room_in_last(replay) == 0 && !try_to_grow(replay, 0)) ||
        room_in_last(replay) < CONNECTION_READ_ROOM)
        return false;
    struct segment *last = replay->last;
    size_t length = connection_read(connection, last->data + last->length, room_in_last(replay));
    last->length += length;
    replay->length += length;
    live->ops->skip(live, length);
    replay->has_ended = live->has_ended;
    return length > 0;
}

bool replay_fill(struct replay *replay)
{
    for (int steps = 0; replay_is_filling(replay); steps++) {
        if (steps == STEPS_PER_TURN)
            return true;
        if (read_straight_in(replay))
            continue;
        bool is_tight = !quota_has_room(&replay->loop->quota, QUOTA_SMALL, FILL_STEP);
        struct piece piece = source_read(replay->live, is_tight ? QUOTA_EXEMPT : FILL_STEP);
        record(replay, piece);
        if (piece.data.length == 0)
            break;
    }
    return false;
}

static bool is_past_record(const struct replay_reader *reader)
{
    return reader->position >= reader->replay->length;
}

static void note_progress(struct replay_reader *reader)
{
    const struct replay *replay = reader->replay;
    uint64_t recorded = is_past_record(reader) ? 0 : replay->length - reader->position;
    uint64_t live = replay->has_ended ? 0 : replay->live->left;
    struct source *source = &reader->source;
    source->left = live == LENGTH_UNKNOWN ? LENGTH_UNKNOWN : recorded + live;
    source->has_ended = recorded == 0 && replay->has_ended;
    source->has_more = recorded > 0 || (!replay->has_ended && replay->live->has_more);
    source->trailers = source->has_ended ? buffer_text(&replay->trailers) : TEXT("");
    if (recorded == 0 && !replay->has_ended)
        source->fault = replay->live->fault;
}

static struct text read_record(struct replay_reader *reader, size_t most)
{
    if (reader->segment == nullptr)
        reader->segment = reader->replay->first;
    if (reader->offset == reader->segment->length) {
        reader->segment = reader->segment->next;
        reader->offset = 0;
    }
    struct text data = text_first(
        text_after((struct text){reader->segment->data, reader->segment->length}, reader->offset),
        most);
    reader->offset += data.length;
    return data;
}

static struct text read_live(struct replay_reader *reader, size_t most)
{
    struct replay *replay = reader->replay;
    struct piece piece = source_read(replay->live, most);
    if (replay->is_one_way) {
        note_end(replay, piece);
        return piece.data;
    }
    record(replay, piece);
    reader->segment = replay->last;
    reader->offset = replay->last != nullptr ? replay->last->length : 0;
    return piece.data;
}

static struct text read_body(struct source *source, size_t most)
{
    struct replay_reader *reader = (struct replay_reader *)source;
    struct text data = is_past_record(reader) ? read_live(reader, most) : read_record(reader, most);
    reader->position += data.length;
    reader->replay->has_lost |= reader->replay->is_one_way && reader->position > 0;
    note_progress(reader);
    return data;
}

static struct connection *raw(struct source *source)
{
    const struct replay_reader *reader = (struct replay_reader *)source;
    return reader->replay->is_one_way && is_past_record(reader) ? source_raw(reader->replay->live)
                                                                : nullptr;
}

static void skip(struct source *source, size_t length)
{
    struct replay_reader *reader = (struct replay_reader *)source;
    struct replay *replay = reader->replay;
    replay->live->ops->skip(replay->live, length);
    replay->has_ended = replay->live->has_ended;
    replay->has_lost = true;
    reader->position += length;
    note_progress(reader);
}

void replay_reader_open(struct replay_reader *reader, struct replay *replay)
{
    static const struct source_ops ops = {read_body, raw, skip};
    *reader = (struct replay_reader){.source.ops = &ops, .replay = replay};
    note_progress(reader);
}

void replay_reader_trim(struct replay_reader *reader)
{
    struct replay *replay = reader->replay;
    if (!replay->is_one_way || reader->position == 0)
        return;
    if (is_past_record(reader))
        reader->segment = nullptr;
    while (replay->first != reader->segment)
        free_first(replay);
    quota_charge(&replay->loop->quota, &replay->charged, replay->capacity);
}
