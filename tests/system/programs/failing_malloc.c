/* Preloaded, this fails one allocation: number FAILING_ALLOCATION, counted from 1. Counting starts
 * at once if FAILING_FROM_START is set, and otherwise with the first accept. */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define NEXT(function) (__extension__(typeof(&(function))) dlsym(RTLD_NEXT, #function))

static atomic_long countdown;
static thread_local bool is_spared __attribute__((tls_model("initial-exec")));

static void start_counting()
{
    static atomic_flag started = ATOMIC_FLAG_INIT;
    const char *number = getenv("FAILING_ALLOCATION");
    if (number != nullptr && !atomic_flag_test_and_set(&started))
        countdown = strtol(number, nullptr, 10);
}

static bool fails()
{
    static const char notice[] = "an allocation fails\n";
    if (is_spared || countdown <= 0)
        return false;
    if (--countdown != 0 || write(STDERR_FILENO, notice, sizeof notice - 1) < 0)
        return false;
    errno = ENOMEM;
    return true;
}

[[gnu::constructor]] static void on_load()
{
    if (getenv("FAILING_FROM_START") != nullptr)
        start_counting();
}

/* The C library's headers give these parameters reserved names. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
int accept4(int fd, __SOCKADDR_ARG address, socklen_t *length, int flags)
{
    start_counting();
    return NEXT(accept4)(fd, address, length, flags);
}

/* A sanitizer calls this for each new thread, and aborts if it fails. */
int pthread_getattr_np(pthread_t thread, pthread_attr_t *attributes)
{
    is_spared = true;
    int error = NEXT(pthread_getattr_np)(thread, attributes);
    is_spared = false;
    return error;
}

void *malloc(size_t size)
{
    return fails() ? nullptr : NEXT(malloc)(size);
}

void *calloc(size_t count, size_t size)
{
    return fails() ? nullptr : NEXT(calloc)(count, size);
}

void *realloc(void *old, size_t size)
{
    return fails() ? nullptr : NEXT(realloc)(old, size);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
