#include "report/log_line.h"

#include <ctype.h>

#include "base/escape.h"
#include "http/grpc.h"

/* So that a client cannot fill the log's queue with a few requests. */
static constexpr int LONGEST_PATH = 2048;
static constexpr int LONGEST_WORD = 200;

static constexpr int TRACE_ID_START = 3;
static constexpr int TRACE_ID_LENGTH = 32;

static void add_thousandths(struct buffer *out, int64_t count)
{
    char digits[] = {'.', (char)('0' + count / 100), (char)('0' + count / 10 % 10),
                     (char)('0' + count % 10)};
    buffer_add(out, (struct text){digits, sizeof digits});
}

static void add_milliseconds(struct buffer *out, struct text key, duration time)
{
    time = greatest(time, 0);
    buffer_add(out, key);
    buffer_add_number(out, (uint64_t)(time / MILLISECOND));
    add_thousandths(out, time % MILLISECOND);
}

static void add_string(struct buffer *out, struct text key, struct text value)
{
    buffer_add(out, key);
    escape_json(out, value);
}

static void add_time(struct buffer *out, struct log_stamp *stamp, struct timespec now)
{
    if (stamp->length == 0 || stamp->second != now.tv_sec) {
        struct tm parts;
        gmtime_r(&now.tv_sec, &parts);
        stamp->second = now.tv_sec;
        stamp->length = strftime(stamp->text, sizeof stamp->text, "{\"time\":\"%FT%T", &parts);
    }
    buffer_add(out, (struct text){stamp->text, stamp->length});
    add_thousandths(out, now.tv_nsec / 1000000);
    buffer_add(out, TEXT("Z\""));
}

/* A traceparent is version-trace-parent-flags. Empty if this is not one. */
static struct text trace_id_of(struct text traceparent)
{
    const size_t end = TRACE_ID_START + TRACE_ID_LENGTH;
    const struct text none = {};
    if (traceparent.length <= end || traceparent.at[TRACE_ID_START - 1] != '-' ||
        traceparent.at[end] != '-')
        return none;
    for (size_t i = TRACE_ID_START; i < end; i++)
        if (!isxdigit((unsigned char)traceparent.at[i]))
            return none;
    return (struct text){traceparent.at + TRACE_ID_START, TRACE_ID_LENGTH};
}

static void add_request(struct buffer *out, const struct request_record *record)
{
    add_string(out, TEXT(",\"method\":"), text_first(record->method, LONGEST_WORD));
    add_string(out, TEXT(",\"path\":"), text_first(record->path, LONGEST_PATH));
    if (record->protocol != PROTOCOL_HTTP1)
        add_string(out, TEXT(",\"protocol\":"), text_of(protocol_name(record->protocol)));
    if (record->route != nullptr)
        add_string(out, TEXT(",\"route\":"), text_of(record->route));
    if (record->upstream != nullptr)
        add_string(out, TEXT(",\"upstream\":"), text_of(record->upstream));
    if (record->request_id.length > 0)
        add_string(out, TEXT(",\"request_id\":"), text_first(record->request_id, LONGEST_WORD));
    struct text trace_id = trace_id_of(record->traceparent);
    if (trace_id.length > 0)
        add_string(out, TEXT(",\"trace_id\":"), trace_id);
    if (record->path.length > LONGEST_PATH || record->method.length > LONGEST_WORD ||
        record->request_id.length > LONGEST_WORD)
        buffer_add(out, TEXT(",\"shortened\":true"));
}

static void add_result(struct buffer *out, const struct request_record *record)
{
    buffer_add(out, TEXT(",\"status\":"));
    buffer_add_number(out, (uint64_t)record->status);
    if (record->has_grpc_status)
        add_string(out, TEXT(",\"grpc_status\":"), text_of(grpc_code_name(record->grpc_status)));
    add_milliseconds(out, TEXT(",\"duration_ms\":"), record->took);
    if (record->waited > 0)
        add_milliseconds(out, TEXT(",\"waited_ms\":"), record->waited);
    if (record->stop != STOP_NONE)
        add_string(out, TEXT(",\"stop\":"), text_of(stop_reason_word(record->stop)));
    if (record->fault != FAULT_NONE)
        add_string(out, TEXT(",\"error\":"), text_of(fault_facts(record->fault)->word));
    if (record->resumes > 0)
        buffer_printf(out, ",\"resumes\":%u", record->resumes);
    if (record->cut)
        buffer_add(out, TEXT(",\"cut\":true"));
}

static void add_attempt(struct buffer *out, const struct attempt_record *attempt)
{
    buffer_add(out, TEXT("{\"outcome\":\""));
    attempt_outcome_print(attempt_outcome(attempt), out);
    add_milliseconds(out, TEXT("\",\"delay_ms\":"), attempt->delay);
    add_milliseconds(out, TEXT(",\"duration_ms\":"), attempt->took);
    if (attempt->endpoint != nullptr)
        add_string(out, TEXT(",\"endpoint\":"), text_of(attempt->endpoint));
    if (attempt->hedge)
        buffer_add(out, TEXT(",\"hedge\":true"));
    if (attempt->resume)
        buffer_add(out, TEXT(",\"resume\":true"));
    buffer_add(out, TEXT("}"));
}

void log_line_add(struct buffer *out, struct log_stamp *stamp, struct timespec now,
                  const struct request_record *record)
{
    add_time(out, stamp, now);
    add_request(out, record);
    add_result(out, record);
    buffer_add(out, TEXT(",\"attempts\":["));
    for (size_t i = 0; i < record->attempt_count; i++) {
        if (i > 0)
            buffer_add(out, TEXT(","));
        add_attempt(out, &record->attempts[i]);
    }
    buffer_add(out, TEXT("]}\n"));
}
