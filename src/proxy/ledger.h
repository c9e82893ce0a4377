/* The bytes that all requests together hold for retries, against max_buffered. */
#ifndef RETRYD_PROXY_LEDGER_H
#define RETRYD_PROXY_LEDGER_H

#include <stdatomic.h>
#include <stddef.h>

/* One holder's part of the total. */
struct charge {
    _Atomic size_t *total;
    size_t bytes;
};

/* Large bodies and kept responses leave an eighth free, so small requests keep their retries. */
static inline size_t ceiling_for_bulk(size_t max_buffered)
{
    return max_buffered - max_buffered / 8;
}

/* For bytes that are in memory already. Returns the new total. */
static inline size_t charge_add(struct charge *charge, size_t bytes)
{
    charge->bytes += bytes;
    return atomic_fetch_add_explicit(charge->total, bytes, memory_order_relaxed) + bytes;
}

static inline void charge_remove(struct charge *charge, size_t bytes)
{
    charge->bytes -= bytes;
    if (bytes > 0)
        atomic_fetch_sub_explicit(charge->total, bytes, memory_order_relaxed);
}

static inline bool charge_try_add(struct charge *charge, size_t bytes, size_t ceiling)
{
    if (charge_add(charge, bytes) <= ceiling)
        return true;
    charge_remove(charge, bytes);
    return false;
}

#endif
