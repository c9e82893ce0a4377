#include "base/random.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/message.h"

struct random random_from_system()
{
    struct random random;
    if (getentropy(&random.state, sizeof random.state) != 0) {
        message("cannot seed the random generator: %s", strerror(errno));
        exit(EXIT_FAILURE);
    }
    return random;
}

uint64_t random_next(struct random *random)
{
    random->state += 0x9e3779b97f4a7c15;
    uint64_t mixed = random->state;
    mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111eb;
    return mixed ^ (mixed >> 31);
}

int64_t random_between(struct random *random, int64_t low, int64_t high)
{
    if (high <= low)
        return low;
    return low + (int64_t)(random_next(random) % ((uint64_t)(high - low) + 1));
}

double random_fraction(struct random *random)
{
    return (double)(random_next(random) >> 11) * 0x1p-53;
}
