/* Workers add lines to a queue, and a thread of the log's own writes them. O_NONBLOCK would not
 * do: it has no effect on a file, and it would reach every process that shares the descriptor. */
#include "report/access_log.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/process.h"
#include "report/log_line.h"
#include "report/log_output.h"

static constexpr size_t BATCH_BYTES = 128 * 1024;
static constexpr size_t QUEUE_BYTES = 1024 * 1024;

static constexpr duration BATCH_WAIT = 20 * MILLISECOND;
/* At the end, how long the reader may take nothing, and how long it has in all. */
static constexpr duration STALL_WAIT = SECOND;
static constexpr duration FLUSH_WAIT = 3 * SECOND;

struct access_log {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct buffer queue;
    struct log_stamp stamp;
    enum { WRITER_NONE, WRITER_RUNNING, WRITER_FLUSHING, WRITER_DONE } writer;
    pthread_t thread;
    /* The lock guards what is above. */
    _Atomic uint64_t dropped, writes;
    _Atomic bool abandoned; /* access_log_free gave up, and the writer frees the log */
    struct log_output output;
};

struct access_log *access_log_new(int fd)
{
    struct access_log *log = must_zeroed(sizeof *log);
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&log->changed, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_init(&log->lock, nullptr);
    log->output = log_output_open(fd);
    return log;
}

static void destroy(struct access_log *log)
{
    pthread_cond_destroy(&log->changed);
    pthread_mutex_destroy(&log->lock);
    log_output_close(&log->output);
    buffer_free(&log->queue);
    free(log);
}

/* False once `until` has come. */
static bool wait_for_change(struct access_log *log, instant until)
{
    struct timespec at = {until / SECOND, until % SECOND * 1000};
    return pthread_cond_timedwait(&log->changed, &log->lock, &at) == 0;
}

/* Swaps the queue for the emptied `batch`. False when no more lines will come. */
static bool take_batch(struct access_log *log, struct buffer *batch)
{
    pthread_mutex_lock(&log->lock);
    while (log->queue.length == 0 && log->writer == WRITER_RUNNING)
        pthread_cond_wait(&log->changed, &log->lock);
    instant due = clock_now() + BATCH_WAIT;
    while (log->queue.length < BATCH_BYTES && log->writer == WRITER_RUNNING &&
           wait_for_change(log, due))
        continue;
    struct buffer emptied = {batch->data, 0, batch->capacity};
    *batch = log->queue;
    log->queue = emptied;
    pthread_mutex_unlock(&log->lock);
    return batch->length > 0;
}

static void *run_writer(void *argument)
{
    struct access_log *log = argument;
    struct buffer batch = {};
    while (take_batch(log, &batch)) {
        for (struct text lines = buffer_text(&batch); lines.length > 0 && !log->abandoned;) {
            log->dropped += log_output_write(&log->output, &lines);
            log->writes++;
        }
    }
    buffer_free(&batch);
    pthread_mutex_lock(&log->lock);
    log->writer = WRITER_DONE;
    bool abandoned = log->abandoned;
    pthread_cond_broadcast(&log->changed);
    pthread_mutex_unlock(&log->lock);
    if (abandoned)
        destroy(log);
    return nullptr;
}

/* Signals are for the event loop. If no thread can be had, the next line tries again. */
static void start_writer(struct access_log *log)
{
    if (process_start_thread(&log->thread, run_writer, log) == 0)
        log->writer = WRITER_RUNNING;
}

/* False if the writer is stuck. It is not cancelled, since that loads libgcc_s at run time. */
static bool stop_writer(struct access_log *log)
{
    pthread_mutex_lock(&log->lock);
    log->writer = WRITER_FLUSHING;
    pthread_cond_broadcast(&log->changed);
    instant limit = clock_now() + FLUSH_WAIT;
    for (bool moving = true; moving && log->writer != WRITER_DONE;) {
        uint64_t writes = log->writes;
        moving = wait_for_change(log, least(clock_now() + STALL_WAIT, limit)) ||
                 (log->writes != writes && clock_now() < limit);
    }
    bool done = log->writer == WRITER_DONE;
    pthread_t thread = log->thread;
    log->abandoned = !done;
    pthread_mutex_unlock(&log->lock);
    if (done)
        pthread_join(thread, nullptr);
    else
        pthread_detach(thread);
    return done;
}

void access_log_free(struct access_log *log)
{
    if (log != nullptr && (log->writer == WRITER_NONE || stop_writer(log)))
        destroy(log);
}

bool access_log_is_notable(const struct request_record *record)
{
    return record->attempt_count > 1 || record->waited > 0 || !request_succeeded(record);
}

void access_log_write(struct access_log *log, const struct request_record *record)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    pthread_mutex_lock(&log->lock);
    if (log->writer == WRITER_NONE)
        start_writer(log);
    size_t before = log->queue.length;
    if (before < QUEUE_BYTES && log->writer == WRITER_RUNNING)
        log_line_add(&log->queue, &log->stamp, now, record);
    else
        log->dropped++;
    bool wake = before == 0 || (before < BATCH_BYTES && log->queue.length >= BATCH_BYTES);
    pthread_mutex_unlock(&log->lock);
    if (wake)
        pthread_cond_signal(&log->changed);
}

uint64_t access_log_dropped(const struct access_log *log)
{
    return log->dropped;
}
