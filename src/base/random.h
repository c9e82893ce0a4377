/* A small, fast generator (SplitMix64) for jitter. The same seed gives the same numbers. */
#ifndef RETRYD_BASE_RANDOM_H
#define RETRYD_BASE_RANDOM_H

#include <stdint.h>

struct random {
    uint64_t state; /* the seed, at first */
};

/* Seeded from the system's cryptographic source, so that no two processes retry in step. */
struct random random_from_system();

uint64_t random_next(struct random *random);

/* Uniform over [low, high]; `low` if the range is empty. */
int64_t random_between(struct random *random, int64_t low, int64_t high);

/* Uniform over [0, 1). */
double random_fraction(struct random *random);

#endif
