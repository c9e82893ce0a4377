/* The limits that the process's control group and its parents set, under cgroup v2 or v1. */
#ifndef RETRYD_BASE_CGROUP_H
#define RETRYD_BASE_CGROUP_H

#include <stddef.h>

/* SIZE_MAX where there is none. */
struct cgroup_limits {
    size_t cpus;   /* rounded up */
    size_t memory; /* bytes */
};

/* From a file like /proc/self/cgroup, and a folder like /sys/fs/cgroup. */
struct cgroup_limits cgroup_limits_in(const char *membership, const char *mount);

size_t cgroup_cpu_limit();
size_t cgroup_memory_limit();

#endif
