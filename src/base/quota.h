/* The memory that requests hold, against max_buffered. */
#ifndef RETRYD_BASE_QUOTA_H
#define RETRYD_BASE_QUOTA_H

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

/* A head, or a failure's body, of up to this size is never refused: it is part of what any
 * connection may cost. */
constexpr size_t QUOTA_EXEMPT = 2 * 1024;

/* Of the whole process. */
struct quota {
    _Atomic int64_t used, limit;
    _Atomic int wide_queues; /* of sockets, which the kernel holds */
};

/* One thread's part. It adds to the total in batches, so that threads rarely write the same memory.
 */
struct quota_share {
    struct quota *quota;
    _Atomic int64_t used; /* exact; any thread may read it */
    int64_t published;
};

/* What memory is wanted for. Each use leaves room for those after it. */
enum quota_use : uint8_t {
    QUOTA_AHEAD,   /* for speed alone: reading past a head, or a wider HTTP/2 window */
    QUOTA_BULK,    /* large bodies and kept failures */
    QUOTA_SMALL,   /* small bodies */
    QUOTA_HEAD,    /* there is room for some even under a tiny limit */
    QUOTA_TRANSIT, /* what a slow reader has not yet taken */
    QUOTA_ALWAYS,  /* up to QUOTA_EXEMPT */
};

[[nodiscard]] bool quota_has_room(const struct quota_share *share, enum quota_use use,
                                  uint64_t bytes);

/* Lets other threads see all that this one has added. */
static inline void quota_publish(struct quota_share *share)
{
    int64_t used = atomic_load_explicit(&share->used, memory_order_relaxed);
    atomic_fetch_add(&share->quota->used, used - share->published);
    share->published = used;
}

static inline void quota_add(struct quota_share *share, int64_t bytes)
{
    constexpr int64_t batch = 16 * 1024;
    int64_t used = atomic_load_explicit(&share->used, memory_order_relaxed) + bytes;
    atomic_store_explicit(&share->used, used, memory_order_relaxed);
    if (used - share->published >= batch || used - share->published <= -batch)
        quota_publish(share);
}

/* Changes what one holder is charged, which it keeps in `charged`. */
static inline void quota_charge(struct quota_share *share, size_t *charged, size_t bytes)
{
    if (bytes != *charged)
        quota_add(share, (int64_t)bytes - (int64_t)*charged);
    *charged = bytes;
}

#endif
