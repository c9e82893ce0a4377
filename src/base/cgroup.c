#include "base/cgroup.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"

/* What a folder allows; NEVER if it sets no limit. cgroup v1 writes that as a yet larger number. */
typedef int64_t limit_reader(const char *folder);

/* The number that is a file's first or second word; 0 for "max", or if there is none. */
static int64_t read_number(const char *folder, const char *name, int word)
{
    char path[PATH_MAX + NAME_MAX], line[64];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (file == nullptr)
        return 0;
    bool has_line = fgets(line, sizeof line, file) != nullptr;
    fclose(file);
    return has_line ? strtoll(word == 0 ? line : strchrnul(line, ' '), nullptr, 10) : 0;
}

static int64_t cpus_in(const char *folder)
{
    int64_t quota = read_number(folder, "cpu.max", 0);
    int64_t period = read_number(folder, "cpu.max", 1);
    if (period == 0) {
        quota = read_number(folder, "cpu.cfs_quota_us", 0);
        period = read_number(folder, "cpu.cfs_period_us", 0);
    }
    return quota > 0 && period > 0 ? (quota - 1) / period + 1 : NEVER;
}

static int64_t memory_in(const char *folder)
{
    int64_t bytes = greatest(read_number(folder, "memory.max", 0),
                             read_number(folder, "memory.limit_in_bytes", 0));
    return bytes > 0 ? bytes : NEVER;
}

/* A parent's limit binds its children too. A container may have its own group at the top, and none
 * of the folders that the path names. */
static int64_t least_along(const char *mount, const char *hierarchy, struct text group,
                           limit_reader *limit_in)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s/%s%.*s", mount, hierarchy, (int)group.length, group.at);
    int64_t limit = NEVER;
    for (; strlen(folder) > strlen(mount); *strrchr(folder, '/') = '\0')
        limit = least(limit, limit_in(folder));
    return limit;
}

static bool is_listed(const char *name, struct text list)
{
    while (list.length > 0)
        if (text_equals(text_split(&list, ','), text_of(name)))
            return true;
    return false;
}

/* Each line is "number:controllers:group". That of v2 has no controllers. */
static size_t limit_of(const char *membership, const char *mount, const char *controller,
                       limit_reader *limit_in)
{
    FILE *file = fopen(membership, "re");
    if (file == nullptr)
        return SIZE_MAX;
    int64_t limit = NEVER;
    for (char line[PATH_MAX]; fgets(line, sizeof line, file) != nullptr;) {
        struct text rest = {line, strcspn(line, "\n")};
        text_split(&rest, ':');
        struct text controllers = text_split(&rest, ':');
        if (controllers.length == 0)
            limit = least(limit, least_along(mount, "", rest, limit_in));
        else if (is_listed(controller, controllers))
            limit = least(limit, least_along(mount, controller, rest, limit_in));
    }
    fclose(file);
    return limit < NEVER && (uint64_t)limit < SIZE_MAX ? (size_t)limit : SIZE_MAX;
}

struct cgroup_limits cgroup_limits_in(const char *membership, const char *mount)
{
    return (struct cgroup_limits){.cpus = limit_of(membership, mount, "cpu", cpus_in),
                                  .memory = limit_of(membership, mount, "memory", memory_in)};
}

static struct cgroup_limits own_limits()
{
    return cgroup_limits_in("/proc/self/cgroup", "/sys/fs/cgroup");
}

size_t cgroup_cpu_limit()
{
    return own_limits().cpus;
}

size_t cgroup_memory_limit()
{
    return own_limits().memory;
}
