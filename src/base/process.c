#include "base/process.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"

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
    (void)signal(SIGPIPE, SIG_IGN);
    memory_keep_freed();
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

int process_start_thread(pthread_t *thread, void *(*run)(void *), void *argument)
{
    sigset_t before;
    process_block_signals(&before);
    int error = pthread_create(thread, nullptr, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    return error;
}

/* The first line of a file, or "". */
static char *read_line(const char *folder, const char *name, char *line, int size)
{
    char path[PATH_MAX + NAME_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (file == nullptr || fgets(line, size, file) == nullptr)
        line[0] = '\0';
    if (file != nullptr)
        fclose(file);
    *strchrnul(line, '\n') = '\0';
    return line;
}

/* In whole CPUs, rounded up; INT_MAX if the folder sets none. */
static int64_t quota_in(const char *folder)
{
    char line[64];
    char *rest = nullptr;
    int64_t quota = strtoll(read_line(folder, "cpu.max", line, sizeof line), &rest, 10);
    int64_t period = strtoll(rest, nullptr, 10);
    if (line[0] == '\0') { /* cgroup v1 */
        quota = strtoll(read_line(folder, "cpu/cpu.cfs_quota_us", line, sizeof line), nullptr, 10);
        period =
            strtoll(read_line(folder, "cpu/cpu.cfs_period_us", line, sizeof line), nullptr, 10);
    }
    return quota > 0 && period > 0 ? (quota + period - 1) / period : INT_MAX;
}

int process_cpus()
{
    static const char root[] = "/sys/fs/cgroup";
    cpu_set_t allowed;
    int64_t cpus = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    char group[PATH_MAX - sizeof root];
    read_line("/proc/self", "cgroup", group, sizeof group);
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s%s", root, strncmp(group, "0::", 3) == 0 ? group + 3 : "");
    /* A parent's quota binds its children too. */
    for (; strlen(folder) >= sizeof root - 1; *strrchr(folder, '/') = '\0')
        cpus = least(cpus, quota_in(folder));
    return (int)cpus;
}
