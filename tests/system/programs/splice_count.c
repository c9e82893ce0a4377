/* Preloaded: says at exit how many bytes splice has moved. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static _Atomic long spliced; // NOLINT(*-non-const-global-variables)

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the C library's are reserved
ssize_t splice(int from, off64_t *from_offset, int to, off64_t *to_offset, size_t most,
               unsigned flags)
{
    long moved = syscall(SYS_splice, from, from_offset, to, to_offset, most, flags);
    if (moved > 0)
        spliced += moved;
    return moved;
}

[[gnu::destructor]] static void report()
{
    dprintf(STDERR_FILENO, "spliced %ld\n", (long)spliced);
}
