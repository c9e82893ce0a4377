#include "server/early_signals.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static void mask(int how, int number)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    pthread_sigmask(how, &one, nullptr);
}

static void exit_at_once(int)
{
    _exit(EXIT_SUCCESS);
}

void early_signals_begin(void)
{
    mask(SIG_BLOCK, SIGHUP);
    (void)signal(SIGTERM, exit_at_once);
    (void)signal(SIGINT, exit_at_once);
}

void early_signals_hold_stop(void)
{
    mask(SIG_BLOCK, SIGTERM);
    mask(SIG_BLOCK, SIGINT);
}

bool early_signals_have_stop(void)
{
    sigset_t pending;
    return sigpending(&pending) == 0 &&
           (sigismember(&pending, SIGTERM) == 1 || sigismember(&pending, SIGINT) == 1);
}

void early_signals_end(void)
{
    mask(SIG_UNBLOCK, SIGTERM);
    mask(SIG_UNBLOCK, SIGINT);
    mask(SIG_UNBLOCK, SIGHUP);
}
