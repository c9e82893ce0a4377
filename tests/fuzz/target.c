#include "target.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* libFuzzer's own limit is in wall time, which means little on a busy machine. It takes SIGUSR1 as
 * a request to stop. */
int LLVMFuzzerInitialize(const int *, char ***)
{
    const char *seconds = getenv("FUZZ_CPU_SECONDS");
    if (seconds == nullptr)
        return 0;
    struct sigevent stop = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1};
    struct itimerspec limit = {.it_value.tv_sec = strtol(seconds, nullptr, 10)};
    timer_t timer;
    REQUIRE(timer_create(CLOCK_PROCESS_CPUTIME_ID, &stop, &timer) == 0);
    REQUIRE(timer_settime(timer, 0, &limit, nullptr) == 0);
    return 0;
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    fuzz((struct text){data, size});
    return 0;
}

/* On stdout, since stderr is closed to silence the messages about bad input. */
void fuzz_fail(const char *condition, const char *file, int line)
{
    printf("%s:%d: does not hold: %s\n", file, line, condition);
    fflush(stdout);
    abort();
}

unsigned take_byte(struct text *rest)
{
    if (rest->length == 0)
        return 0;
    unsigned byte = (unsigned char)rest->at[0];
    *rest = text_after(*rest, 1);
    return byte;
}

static const char *find(struct text text, struct text sought)
{
    return text.length > 0 ? memmem(text.at, text.length, sought.at, sought.length) : nullptr;
}

struct text take_until(struct text *rest, struct text mark)
{
    const char *found = find(*rest, mark);
    struct text first = text_first(*rest, found != nullptr ? (size_t)(found - rest->at) : SIZE_MAX);
    *rest = text_after(*rest, first.length + (found != nullptr ? mark.length : 0));
    return first;
}

struct text take_part(struct text *rest)
{
    return take_until(rest, TEXT("\n====\n"));
}

bool contains(struct text text, struct text sought)
{
    return find(text, sought) != nullptr;
}
