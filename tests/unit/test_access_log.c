#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "report/access_log.h"
#include "report/log_line.h"
#include "report/log_output.h"
#include "suites.h"

static struct request_record request_for(struct text path)
{
    return (struct request_record){.method = TEXT("GET"), .path = path, .status = 200};
}

/* Until the end or, if `fd` does not block, until it is empty. Ends with a NUL. */
static struct buffer read_all(int fd)
{
    struct buffer all = {};
    char piece[4096];
    for (ssize_t length = 0; (length = read(fd, piece, sizeof piece)) > 0;)
        buffer_add(&all, (struct text){piece, (size_t)length});
    buffer_add(&all, TEXT("\0"));
    return all;
}

static int count_whole_lines(int fd)
{
    struct buffer all = read_all(fd);
    int count = 0;
    for (struct text rest = text_of(all.data); rest.length > 0; count++) {
        struct text line = text_split(&rest, '\n');
        ck_assert(text_equals(text_first(line, 7), TEXT("{\"time\"")));
        ck_assert(text_equals(text_after(line, line.length - 3), TEXT("[]}")));
    }
    buffer_free(&all);
    return count;
}

START_TEST(a_line_tells_the_whole_story)
{
    struct attempt_record attempts[] = {{"http://a:1", 503, FAULT_NONE, false, false, 0, 1500},
                                        {"http://b:1", 0, FAULT_CLOSED, true, false, 20005, 7}};
    struct request_record record = {
        .method = TEXT("PUT"),
        .path = TEXT("/a\"b"),
        .request_id = TEXT("id"),
        .traceparent = TEXT("00-0123456789abcdef0123456789abcdef-0123456789abcdef-01"),
        .route = "pay",
        .status = 502,
        .fault = FAULT_CLOSED,
        .stop = STOP_ATTEMPTS,
        .cut = true,
        .took = 21512,
        .waited = 3000,
        .attempts = attempts,
        .attempt_count = 2};
    struct buffer line = {};
    struct log_stamp stamp = {};
    log_line_add(&line, &stamp, (struct timespec){}, &record);
    line.length = 0;
    log_line_add(&line, &stamp, (struct timespec){86401, 7000000}, &record);
    buffer_add(&line, TEXT("\0"));
    ck_assert_str_eq(
        line.data, "{\"time\":\"1970-01-02T00:00:01.007Z\",\"method\":\"PUT\",\"path\":\"/a\\\"b\","
                   "\"route\":\"pay\",\"request_id\":\"id\","
                   "\"trace_id\":\"0123456789abcdef0123456789abcdef\",\"status\":502,"
                   "\"duration_ms\":21.512,\"waited_ms\":3.000,\"stop\":\"attempts\","
                   "\"error\":\"connection_closed\",\"cut\":true,\"attempts\":["
                   "{\"outcome\":\"503\",\"delay_ms\":0.000,\"duration_ms\":1.500,"
                   "\"endpoint\":\"http://a:1\"},"
                   "{\"outcome\":\"connection_closed\",\"delay_ms\":20.005,\"duration_ms\":0.007,"
                   "\"endpoint\":\"http://b:1\",\"hedge\":true}]}\n");
    buffer_free(&line);
}
END_TEST

START_TEST(only_a_plain_success_is_not_notable)
{
    ck_assert(!access_log_is_notable(&(struct request_record){.status = 404, .attempt_count = 1}));
    ck_assert(access_log_is_notable(&(struct request_record){.status = 200, .attempt_count = 2}));
    ck_assert(access_log_is_notable(&(struct request_record){.status = 200, .waited = 1}));
    ck_assert(access_log_is_notable(&(struct request_record){.status = 200, .cut = true}));
    ck_assert(access_log_is_notable(&(struct request_record){.status = 503, .stop = STOP_BUDGET}));
    ck_assert(access_log_is_notable(&(struct request_record){.status = 0}));
}
END_TEST

START_TEST(what_is_queued_is_written_at_the_end)
{
    int file = memfd_create("log", 0);
    struct access_log *log = access_log_new(file);
    struct request_record record = request_for(TEXT("/"));
    for (int i = 0; i < 1000; i++)
        access_log_write(log, &record);
    access_log_free(log);
    lseek(file, 0, SEEK_SET);
    ck_assert_int_eq(count_whole_lines(file), 1000);
}
END_TEST

START_TEST(a_blocked_pipe_gets_whole_lines_and_the_rest_are_counted)
{
    int ends[2];
    ck_assert_int_eq(pipe(ends), 0);
    char path[2000];
    memset(path, 0xFF, sizeof path);
    struct access_log *log = access_log_new(ends[1]);
    for (size_t i = 0; i < 2000; i++) {
        struct request_record record = request_for((struct text){path, i % 7 * 300});
        access_log_write(log, &record);
    }
    ck_assert_uint_gt(access_log_dropped(log), 1000);
    access_log_free(log);
    ck_assert_int_eq(fcntl(ends[1], F_GETFL) & O_NONBLOCK, 0);
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    ck_assert_int_gt(count_whole_lines(ends[0]), 0);
}
END_TEST

START_TEST(a_closed_descriptor_is_not_written_to_once_its_number_is_reused)
{
    int closed = memfd_create("closed", 0);
    close(closed);
    struct log_output output = log_output_open(closed);
    ck_assert_int_eq(memfd_create("other", 0), closed);
    ck_assert_uint_eq(log_output_write(&output, &TEXT("a\nb\n")), 2);
    ck_assert_int_eq(lseek(closed, 0, SEEK_END), 0);
}
END_TEST

START_TEST(a_line_that_a_full_disk_cut_is_finished_before_the_next)
{
    int file = memfd_create("log", 0);
    struct log_output output = log_output_open(file);
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){6, before.rlim_max});
    uint64_t lost = log_output_write(&output, &TEXT("one\ntwo\nthree\n"));
    lost += log_output_write(&output, &TEXT("four\n"));
    setrlimit(RLIMIT_FSIZE, &before);
    lost += log_output_write(&output, &TEXT("five\n"));
    ck_assert_uint_eq(lost, 2);
    lseek(file, 0, SEEK_SET);
    struct buffer all = read_all(file);
    ck_assert_str_eq(all.data, "one\ntwo\nfive\n");
    buffer_free(&all);
    log_output_close(&output);
}
END_TEST

SUITE("access_log", a_line_tells_the_whole_story, only_a_plain_success_is_not_notable,
      what_is_queued_is_written_at_the_end,
      a_blocked_pipe_gets_whole_lines_and_the_rest_are_counted,
      a_closed_descriptor_is_not_written_to_once_its_number_is_reused,
      a_line_that_a_full_disk_cut_is_finished_before_the_next)
