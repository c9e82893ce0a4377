/* Some of a plan's endpoints, by index. All zeros is the empty set. */
#ifndef RETRYD_POLICY_ENDPOINT_SET_H
#define RETRYD_POLICY_ENDPOINT_SET_H

#include "policy/policy.h"

struct endpoint_set {
    uint64_t bits[ENDPOINTS_MAX / 64];
};

static inline bool endpoint_set_has(const struct endpoint_set *set, int index)
{
    return (set->bits[index / 64] >> (index % 64) & 1) != 0;
}

static inline void endpoint_set_add(struct endpoint_set *set, int index)
{
    set->bits[index / 64] |= (uint64_t)1 << (index % 64);
}

static inline bool endpoint_set_is_empty(const struct endpoint_set *set)
{
    return memcmp(set, &(struct endpoint_set){}, sizeof *set) == 0;
}

#endif
