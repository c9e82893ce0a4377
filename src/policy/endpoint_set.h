/* Some of a plan's endpoints, by index. All zeros is the empty set. */
#ifndef RETRYD_POLICY_ENDPOINT_SET_H
#define RETRYD_POLICY_ENDPOINT_SET_H

#include "policy/policy.h"

constexpr int ENDPOINT_SET_WORDS = ENDPOINTS_MAX / 64;

struct endpoint_set {
    uint64_t bits[ENDPOINT_SET_WORDS];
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

static inline struct endpoint_set endpoint_set_without(struct endpoint_set set,
                                                       struct endpoint_set others)
{
    for (int word = 0; word < ENDPOINT_SET_WORDS; word++)
        set.bits[word] &= ~others.bits[word];
    return set;
}

struct endpoint_set endpoint_set_of_first(int count);
int endpoint_set_count(const struct endpoint_set *set);
/* `n` counts from 0, and is less than the set's count. */
int endpoint_set_nth(const struct endpoint_set *set, int n);
/* The next member, going round to the first. The set is not empty. */
int endpoint_set_after(const struct endpoint_set *set, int index);

#endif
