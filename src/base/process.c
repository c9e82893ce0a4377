#include "base/process.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/cgroup.h"
#include "base/clock.h"
#include "base/memory.h"

/* Once there are threads, Linux stops the one that doubles the table for some 20 ms. */
static void grow_descriptor_table()
{
    constexpr int64_t usual_most = 16 * 1024;
    int last = fcntl(STDIN_FILENO, F_DUPFD, (int)least(process_descriptor_limit(), usual_most) - 1);
    if (last >= 0)
        close(last);
}

void process_prepare()
{
    /* A socket that took the number of a closed stdout would be sent the log. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            (void)open("/dev/null", O_RDWR);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        (void)setrlimit(RLIMIT_NOFILE, &files);
    }
    grow_descriptor_table();
    (void)signal(SIGPIPE, SIG_IGN);
    memory_keep_freed();
}

int64_t process_descriptor_limit(void)
{
    struct rlimit files = {};
    (void)getrlimit(RLIMIT_NOFILE, &files);
    return files.rlim_cur < INT32_MAX ? (int64_t)files.rlim_cur : INT32_MAX;
}

void process_block_signals(sigset_t *before)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT};
    sigset_t blocked;
    sigfillset(&blocked);
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, before);
}

static int start_thread(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                        void *argument)
{
    sigset_t before;
    process_block_signals(&before);
    int error = pthread_create(thread, attributes, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    return error;
}

int process_start_thread(pthread_t *thread, void *(*run)(void *), void *argument)
{
    return start_thread(thread, nullptr, run, argument);
}

int process_start_small_thread(pthread_t *thread, void *(*run)(void *), void *argument)
{
    constexpr size_t STACK_SIZE = 512 * 1024;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    int error = start_thread(thread, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
    return error;
}

int process_cpus()
{
    cpu_set_t allowed;
    int cpus = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    size_t quota = cgroup_cpu_limit();
    return quota < (size_t)cpus ? (int)quota : cpus;
}
