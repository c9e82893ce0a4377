#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cgroup.h"
#include "base/memory.h"
#include "suites.h"

static const struct {
    const char *membership;
    struct {
        const char *path, *content;
    } files[4];
    struct cgroup_limits limits;
} CASES[] = {
    {"0::/\n", {{"fs/memory.max", "1048576\n"}, {"fs/cpu.max", "150000 100000\n"}}, {2, 1048576}},
    {"0::/a\n",
     {{"fs/a/memory.max", "max\n"}, {"fs/a/cpu.max", "max 100000\n"}},
     {SIZE_MAX, SIZE_MAX}},
    {"0::/a/b:c\n",
     {{"fs/a/memory.max", "5000\n"},
      {"fs/a/b:c/memory.max", "9000\n"},
      {"fs/a/cpu.max", "400 100\n"},
      {"fs/a/b:c/cpu.max", "300 100\n"}},
     {3, 5000}},
    {"0::/a\n", {{"fs/b/memory.max", "5000\n"}, {"memory.max", "5000\n"}}, {SIZE_MAX, SIZE_MAX}},
    {"5:cpuset:/x\n4:memory:/a/b\n3:cpuacct,cpu:/c\n0::/\n",
     {{"fs/memory/a/memory.limit_in_bytes", "7000\n"},
      {"fs/memory/x/memory.limit_in_bytes", "1\n"},
      {"fs/cpu/c/cpu.cfs_quota_us", "50000\n"},
      {"fs/cpu/c/cpu.cfs_period_us", "100000\n"}},
     {1, 7000}},
    {"4:memory:/docker/1\n", {{"fs/memory/memory.limit_in_bytes", "7000\n"}}, {SIZE_MAX, 7000}},
    {"4:memory:/\n3:cpu:/\n",
     {{"fs/memory/memory.limit_in_bytes", "9223372036854771712\n"},
      {"fs/cpu/cpu.cfs_quota_us", "-1\n"},
      {"fs/cpu/cpu.cfs_period_us", "100000\n"}},
     {SIZE_MAX, SIZE_MAX}},
};

static void write_file(const char *path, const char *content)
{
    for (const char *end = strchr(path, '/'); end != nullptr; end = strchr(end + 1, '/')) {
        char folder[PATH_MAX];
        snprintf(folder, sizeof folder, "%.*s", (int)(end - path), path);
        mkdir(folder, S_IRWXU);
    }
    FILE *file = must(fopen(path, "we"));
    fputs(content, file);
    fclose(file);
}

static int remove_entry(const char *path, const struct stat *, int, struct FTW *)
{
    return remove(path);
}

START_TEST(the_least_limit_of_a_group_and_its_parents_holds)
{
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        char folder[] = "/tmp/retryd-cgroup-XXXXXX";
        ck_assert_int_eq(chdir(must(mkdtemp(folder))), 0);
        write_file("cgroup", CASES[i].membership);
        for (size_t j = 0; j < COUNT_OF(CASES[i].files) && CASES[i].files[j].path != nullptr; j++)
            write_file(CASES[i].files[j].path, CASES[i].files[j].content);
        struct cgroup_limits found = cgroup_limits_in("cgroup", "fs");
        ck_assert_int_eq(nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
        ck_assert_msg(found.cpus == CASES[i].limits.cpus && found.memory == CASES[i].limits.memory,
                      "case %zu: %zu CPUs, %zu bytes", i, found.cpus, found.memory);
    }
}
END_TEST

SUITE("cgroup", the_least_limit_of_a_group_and_its_parents_holds)
