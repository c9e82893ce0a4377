#include "policy/endpoint_set.h"

struct endpoint_set endpoint_set_of_first(int count)
{
    struct endpoint_set set = {};
    for (int word = 0; word < count / 64; word++)
        set.bits[word] = UINT64_MAX;
    if (count % 64 != 0)
        set.bits[count / 64] = ((uint64_t)1 << count % 64) - 1;
    return set;
}

int endpoint_set_count(const struct endpoint_set *set)
{
    int count = 0;
    for (int word = 0; word < ENDPOINT_SET_WORDS; word++)
        if (set->bits[word] != 0)
            count += __builtin_popcountll(set->bits[word]);
    return count;
}

int endpoint_set_nth(const struct endpoint_set *set, int n)
{
    int word = 0;
    for (int here = 0; n >= (here = __builtin_popcountll(set->bits[word])); word++)
        n -= here;
    uint64_t bits = set->bits[word];
    for (; n > 0; n--)
        bits &= bits - 1;
    return word * 64 + __builtin_ctzll(bits);
}

int endpoint_set_after(const struct endpoint_set *set, int index)
{
    int word = index / 64;
    uint64_t bits = set->bits[word] & (~(uint64_t)1 << index % 64);
    while (bits == 0) {
        word = (word + 1) % ENDPOINT_SET_WORDS;
        bits = set->bits[word];
    }
    return word * 64 + __builtin_ctzll(bits);
}
