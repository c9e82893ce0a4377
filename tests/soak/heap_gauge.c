/* Preloaded into retryd, this answers each byte on stdin, a socket, with the bytes of heap in use.
 * Under a sanitizer the resident set says little, since freed memory is held in quarantine. */
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

static size_t heap_in_use()
{
    size_t (*ask_sanitizer)(void) = nullptr;
    *(void **)&ask_sanitizer = dlsym(RTLD_DEFAULT, "__sanitizer_get_current_allocated_bytes");
    if (ask_sanitizer != nullptr)
        return ask_sanitizer();
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

static void *answer(void *unused)
{
    for (char question = 0; read(STDIN_FILENO, &question, 1) == 1;) {
        size_t bytes = heap_in_use();
        if (write(STDIN_FILENO, &bytes, sizeof bytes) < 0)
            break;
    }
    return unused;
}

[[gnu::constructor]] static void start()
{
    sigset_t all;
    sigset_t before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_create(&thread, nullptr, answer, nullptr);
    pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
}
