#include "report/metrics_page.h"

#include <math.h>

#include "base/escape.h"
#include "base/memory.h"
#include "http/grpc.h"

/* Each is a metric with the labels `route` and `upstream`, whose samples `add` writes. */
struct family {
    const char *name, *type, *help;
    void (*add)(struct buffer *page, const struct family *family,
                const struct route_reading *route);
    int source; /* an enum total or an enum breakdown */
    const char *label;
    void (*print_key)(int key, struct buffer *out);
};

static void add_heading(struct buffer *page, const char *name, const char *type, const char *help)
{
    buffer_printf(page, "# HELP retryd_%s %s\n# TYPE retryd_%s %s\n", name, help, name, type);
}

static void add_name(struct buffer *page, const char *name, const char *suffix)
{
    buffer_add(page, TEXT("retryd_"));
    buffer_add(page, text_of(name));
    buffer_add(page, text_of(suffix));
}

static void add_first_label(struct buffer *page, const char *label, const char *value)
{
    buffer_add(page, TEXT("{"));
    buffer_add(page, text_of(label));
    buffer_add(page, TEXT("="));
    escape_label(page, text_of(value));
}

static void begin_sample(struct buffer *page, const char *name, const char *label,
                         const char *value)
{
    add_name(page, name, "");
    add_first_label(page, label, value);
}

static void add_upstream_label(struct buffer *page, const char *upstream)
{
    buffer_add(page, TEXT(",upstream="));
    escape_label(page, text_of(upstream));
}

void metrics_page_add_route_labels(struct buffer *labels, const char *route, const char *upstream)
{
    add_first_label(labels, "route", route);
    add_upstream_label(labels, upstream);
}

static void begin_route_sample(struct buffer *page, const char *name, const char *suffix,
                               const struct route_reading *route)
{
    add_name(page, name, suffix);
    buffer_add(page, route->labels);
}

static void end_sample(struct buffer *page, uint64_t value)
{
    buffer_add(page, TEXT("} "));
    buffer_add_number(page, value);
    buffer_add(page, TEXT("\n"));
}

static void add_keyed(struct buffer *page, const struct family *family, const char *suffix,
                      const struct route_reading *route, int key, uint64_t value)
{
    begin_route_sample(page, family->name, suffix, route);
    buffer_add(page, TEXT(","));
    buffer_add(page, text_of(family->label));
    buffer_add(page, TEXT("=\""));
    family->print_key(key, page);
    buffer_add(page, TEXT("\""));
    end_sample(page, value);
}

static void add_total(struct buffer *page, const struct family *family,
                      const struct route_reading *route)
{
    begin_route_sample(page, family->name, "", route);
    end_sample(page, route->counts->totals[family->source]);
}

static void add_breakdown(struct buffer *page, const struct family *family,
                          const struct route_reading *route)
{
    const struct keyed_count *entry = route->counts->breakdowns[family->source];
    for (; entry != nullptr; entry = entry->next)
        add_keyed(page, family, "", route, entry->key, entry->count);
}

/* Two totals that stand side by side, told apart by the label. */
static void add_pair(struct buffer *page, const struct family *family,
                     const struct route_reading *route)
{
    for (int total = family->source; total <= family->source + 1; total++)
        add_keyed(page, family, "", route, total, route->counts->totals[total]);
}

static void add_results(struct buffer *page, const struct family *family,
                        const struct route_reading *route)
{
    for (int total = TOTAL_SERVED; total <= TOTAL_CLIENT_FAULT; total++)
        add_keyed(page, family, "", route, total, route->counts->totals[total]);
}

static void add_stops(struct buffer *page, const struct family *family,
                      const struct route_reading *route)
{
    for (int reason = STOP_NONE + 1; reason < STOP_REASON_COUNT; reason++)
        add_keyed(page, family, "", route, reason, route->counts->totals[TOTAL_STOPS + reason]);
}

static void add_histogram(struct buffer *page, const struct family *family,
                          const struct route_reading *route)
{
    uint64_t count = 0;
    for (int bucket = 0; bucket < LATENCY_BUCKETS; bucket++) {
        count += route->counts->totals[TOTAL_LATENCY + bucket];
        add_keyed(page, family, "_bucket", route, bucket, count);
    }
    begin_route_sample(page, family->name, "_sum", route);
    buffer_printf(page, "} %.6f\n", (double)route->counts->totals[TOTAL_MICROSECONDS] / SECOND);
    begin_route_sample(page, family->name, "_count", route);
    end_sample(page, count);
}

static void print_status(int status, struct buffer *out)
{
    buffer_add_number(out, (uint64_t)status);
}

static void print_fault(int fault, struct buffer *out)
{
    buffer_add(out, text_of(fault_facts((enum fault)fault)->word));
}

static void print_reason(int reason, struct buffer *out)
{
    buffer_add(out, text_of(stop_reason_word((enum stop_reason)reason)));
}

static void print_saver(int total, struct buffer *out)
{
    buffer_add(out, total == TOTAL_SAVED_BY_RETRY ? TEXT("retry") : TEXT("wait"));
}

static void print_result(int total, struct buffer *out)
{
    static const char *const words[] = {"served", "failed", "client_fault"};
    buffer_add(out, text_of(words[total - TOTAL_SERVED]));
}

static void print_protocol(int total, struct buffer *out)
{
    buffer_add(out, text_of(protocol_name((enum protocol)(total - TOTAL_HTTP1))));
}

static void print_grpc_code(int code, struct buffer *out)
{
    buffer_add(out, text_of(grpc_code_name(code)));
}

/* In seconds. By hand because printf would be a third of a scrape's cost. */
static void print_bound(int bucket, struct buffer *out)
{
    duration bound = counts_latency_bound(bucket);
    if (bound == NEVER) {
        buffer_add(out, TEXT("+Inf"));
        return;
    }
    buffer_add_number(out, (uint64_t)(bound / SECOND));
    if (bound % SECOND > 0)
        buffer_add(out, TEXT("."));
    for (duration rest = bound % SECOND; rest > 0; rest = rest * 10 % SECOND)
        *buffer_extend(out, 1) = (char)('0' + rest * 10 / SECOND);
}

static const struct family families[] = {
    {"requests_total", "counter", "Requests that ended, by the status sent; 0 if none was.",
     add_breakdown, BREAKDOWN_STATUS, "status", print_status},
    {"results_total", "counter", "The same, by how they ended for the client.", add_results,
     TOTAL_SERVED, "result", print_result},
    {"protocol_requests_total", "counter", "The same, by the client's protocol.", add_pair,
     TOTAL_HTTP1, "protocol", print_protocol},
    {"grpc_requests_total", "counter", "gRPC calls, by the status sent.", add_breakdown,
     BREAKDOWN_GRPC_STATUS, "grpc_status", print_grpc_code},
    {"attempts_total", "counter", "Attempts: first ones, retries and hedges.", add_total,
     TOTAL_ATTEMPTS, nullptr, nullptr},
    {"retries_total", "counter", "Retries, by the status or error of the attempt before.",
     add_breakdown, BREAKDOWN_RETRY_CAUSE, "cause", attempt_outcome_print},
    {"stops_total", "counter", "Requests that failed, by why retrying ended.", add_stops, 0,
     "reason", print_reason},
    {"saved_total", "counter", "Requests that succeeded after a retry or, with none, a wait.",
     add_pair, TOTAL_SAVED_BY_RETRY, "by", print_saver},
    {"hedges_total", "counter", "Attempts sent beside a slow one.", add_total, TOTAL_HEDGES,
     nullptr, nullptr},
    {"hedges_won_total", "counter", "Hedges whose success was relayed.", add_total,
     TOTAL_HEDGES_WON, nullptr, nullptr},
    {"own_responses_total", "counter", "Responses made here because the service gave none.",
     add_breakdown, BREAKDOWN_OWN_RESPONSE, "error", print_fault},
    {"refusals_total", "counter", "Requests refused as malformed or over a limit.", add_breakdown,
     BREAKDOWN_REFUSAL, "error", print_fault},
    {"cut_responses_total", "counter", "Responses that began and did not end.", add_total,
     TOTAL_CUT, nullptr, nullptr},
    {"resumes_total", "counter", "Times that a cut download went on.", add_total, TOTAL_RESUMES,
     nullptr, nullptr},
    {"request_duration_seconds", "histogram",
     "Time from a request's head to the end of its response, with every attempt and wait.",
     add_histogram, 0, "le", print_bound},
};

/* There may be thousands of idle routes, so each has only the series that alerts use. Those must
 * start at 0, or rate() misses the first burst. */
static void add_idle(struct buffer *page, const struct family *family, struct route_reading route)
{
    static struct counts none;
    route.counts = &none;
    if (family->add == add_stops)
        add_keyed(page, family, "", &route, STOP_BUDGET, 0);
    else if (family->add == add_results || family->print_key == print_saver)
        family->add(page, family, &route);
}

void metrics_page_add_routes(struct buffer *page, const struct route_reading *routes, size_t count)
{
    for (const struct family *family = families; family < families + COUNT_OF(families); family++) {
        add_heading(page, family->name, family->type, family->help);
        for (size_t i = 0; i < count; i++)
            if (routes[i].counts != nullptr)
                family->add(page, family, &routes[i]);
            else
                add_idle(page, family, routes[i]);
    }
}

static void add_plain(struct buffer *page, const char *name, const char *type, const char *help,
                      double value)
{
    add_heading(page, name, type, help);
    buffer_printf(page, "retryd_%s %.15g\n", name, value);
}

static void add_labelled(struct buffer *page, const char *name, const char *label, const char *key,
                         uint64_t value)
{
    begin_sample(page, name, label, key);
    end_sample(page, value);
}

static void add_upstreams(struct buffer *page, const struct readings *readings)
{
    const struct upstream_reading *upstreams = readings->upstreams;
    add_heading(page, "budget_tokens", "gauge",
                "Retries and hedges that the budget would grant now.");
    for (size_t i = 0; i < readings->upstream_count; i++) {
        begin_sample(page, "budget_tokens", "upstream", upstreams[i].name);
        if (isinf(upstreams[i].tokens_left))
            buffer_add(page, TEXT("} +Inf\n"));
        else
            buffer_printf(page, "} %.15g\n", upstreams[i].tokens_left);
    }
    add_heading(page, "breaker_state", "gauge", "0: closed; 1: failing; 2: unreachable.");
    for (size_t i = 0; i < readings->endpoint_count; i++) {
        begin_sample(page, "breaker_state", "address", readings->endpoints[i].name);
        add_upstream_label(page, readings->endpoints[i].upstream);
        end_sample(page, readings->endpoints[i].state);
    }
    add_heading(page, "waiting_requests", "gauge",
                "Requests that a breaker or a pause holds back.");
    for (size_t i = 0; i < readings->upstream_count; i++)
        add_labelled(page, "waiting_requests", "upstream", upstreams[i].name, upstreams[i].waiting);
}

void metrics_page_add_readings(struct buffer *page, const struct readings *readings)
{
    add_upstreams(page, readings);
    add_heading(page, "connections", "gauge", "Open connections.");
    add_labelled(page, "connections", "side", "client", readings->client_connections);
    add_labelled(page, "connections", "side", "upstream", readings->upstream_connections);
    add_plain(page, "held_bytes", "gauge", "Bytes of heads and bodies in memory.",
              (double)readings->bytes_held);
    add_plain(page, "max_buffered_bytes", "gauge", "The limit on those.",
              (double)readings->max_buffered);
    add_plain(page, "log_lines_dropped_total", "counter",
              "Access log lines that stdout did not take.", (double)readings->log_lines_dropped);
    add_plain(page, "reloads_total", "counter", "Reloads that took effect.",
              (double)readings->reloads);
    add_plain(page, "failed_reloads_total", "counter", "Reloads that kept the old settings.",
              (double)readings->failed_reloads);
    add_plain(page, "stale_certificates", "gauge",
              "Sets of TLS files that have changed and cannot be used.",
              (double)readings->stale_certificates);
    add_plain(page, "accept_pauses_total", "counter",
              "Pauses in accepting clients for want of a file descriptor.",
              (double)readings->accept_pauses);
    add_plain(page, "draining", "gauge", "1 after retryd drain, or a signal to end.",
              readings->draining ? 1 : 0);
}
