/* Keeps an upstream that is down from taking the others' client slots and memory. Its unanswered
 * requests may hold no more than all upstreams together leave free. So one gets half at most, two
 * get a third each, and something is always left. */
#ifndef RETRYD_PROXY_BULKHEAD_H
#define RETRYD_PROXY_BULKHEAD_H

#include <stdatomic.h>

#include "base/clock.h"

struct holdings {
    _Atomic int64_t slots, bytes;
};

struct bulkhead {
    struct holdings limit, held;
};

/* One request's part. All zeros is one that has none, and no limit. */
struct claim {
    struct bulkhead *bulkhead;
    struct holdings *upstream;
    int64_t bytes;
};

/* False if the upstream has its share of slots. */
[[nodiscard]] static inline bool claim_open(struct claim *claim, struct bulkhead *bulkhead,
                                            struct holdings *upstream)
{
    if (upstream->slots >= bulkhead->limit.slots - bulkhead->held.slots)
        return false;
    upstream->slots++;
    bulkhead->held.slots++;
    *claim = (struct claim){bulkhead, upstream, 0};
    return true;
}

/* How many more bytes it may take. */
static inline int64_t claim_room(const struct claim *claim)
{
    const struct bulkhead *bulkhead = claim->bulkhead;
    if (bulkhead == nullptr)
        return NEVER;
    return greatest(bulkhead->limit.bytes - bulkhead->held.bytes - claim->upstream->bytes, 0) / 2;
}

static inline void claim_hold(struct claim *claim, size_t bytes)
{
    int64_t more = (int64_t)bytes - claim->bytes;
    if (claim->bulkhead == nullptr || more == 0)
        return;
    claim->upstream->bytes += more;
    claim->bulkhead->held.bytes += more;
    claim->bytes += more;
}

static inline void claim_close(struct claim *claim)
{
    if (claim->bulkhead == nullptr)
        return;
    claim_hold(claim, 0);
    claim->upstream->slots--;
    claim->bulkhead->held.slots--;
    claim->bulkhead = nullptr;
}

#endif
