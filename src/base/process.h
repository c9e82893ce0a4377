/* What a long-running server asks of the operating system. */
#ifndef RETRYD_BASE_PROCESS_H
#define RETRYD_BASE_PROCESS_H

#include <pthread.h>
#include <signal.h>
#include <stdint.h>

/* Standard descriptors, the limit on descriptors, SIGPIPE and the allocator. */
void process_prepare();

/* Starts a thread that leaves SIGTERM and the like to the main one. Returns 0 or an errno. */
[[nodiscard]] int process_start_thread(pthread_t *thread, void *(*run)(void *), void *argument);
/* The same, with a stack of 512 KiB. */
[[nodiscard]] int process_start_small_thread(pthread_t *thread, void *(*run)(void *),
                                             void *argument);

/* For the calling thread. The signals of a fault stay unblocked: if they were not, the kernel would
 * kill the process without running a sanitizer's handler. `before` may be nullptr. */
void process_block_signals(sigset_t *before);

int64_t process_descriptor_limit(void);

/* How many threads can run at once, given the CPU affinity and the cgroup's quota. */
int process_cpus();

#endif
