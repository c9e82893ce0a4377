#include <math.h>
#include <pthread.h>
#include <stdio.h>

#include "base/memory.h"
#include "report/metrics.h"
#include "suites.h"

static struct buffer scrape(struct metrics *metrics)
{
    struct endpoint_reading endpoint = {"http://a:1", "u", BREAKER_UNREACHABLE};
    struct readings readings = {.upstreams = &(struct upstream_reading){"u", INFINITY, 0},
                                .upstream_count = 1,
                                .endpoints = &endpoint,
                                .endpoint_count = 1};
    struct buffer page = {};
    metrics_write(metrics, &readings, &page);
    buffer_add(&page, TEXT("\0"));
    return page;
}

/* `samples` ends with nullptr. Frees the metrics. */
static void expect_samples(struct metrics *metrics, const char *const *samples)
{
    struct buffer page = scrape(metrics);
    for (; *samples != nullptr; samples++) {
        char line[200];
        snprintf(line, sizeof line, "\nretryd_%s\n", *samples);
        ck_assert_msg(strstr(page.data, line) != nullptr, "no %s", *samples);
    }
    buffer_free(&page);
    metrics_free(metrics);
}

#define EXPECT_SAMPLES(metrics, ...) expect_samples(metrics, (const char *[]){__VA_ARGS__, nullptr})

static struct metrics *after(struct request_record record)
{
    struct metrics *metrics = metrics_new(1);
    metrics_count(metrics_route(metrics, "r", "u"), 0, &record);
    return metrics;
}

START_TEST(each_retry_counts_under_the_outcome_before_it)
{
    struct attempt_record attempts[] = {{.status = 503},
                                        {.status = 200, .fault = FAULT_INCOMPLETE},
                                        {.status = 503},
                                        {.status = 200}};
    EXPECT_SAMPLES(
        after((struct request_record){
            .status = 200, .waited = 1, .attempts = attempts, .attempt_count = COUNT_OF(attempts)}),
        "requests_total{route=\"r\",upstream=\"u\",status=\"200\"} 1",
        "attempts_total{route=\"r\",upstream=\"u\"} 4",
        "retries_total{route=\"r\",upstream=\"u\",cause=\"503\"} 2",
        "retries_total{route=\"r\",upstream=\"u\",cause=\"response_incomplete\"} 1",
        "saved_total{route=\"r\",upstream=\"u\",by=\"retry\"} 1",
        "saved_total{route=\"r\",upstream=\"u\",by=\"wait\"} 0");
}
END_TEST

START_TEST(a_hedge_is_not_a_retry)
{
    struct attempt_record attempts[] = {{}, {.status = 200, .hedge = true}};
    EXPECT_SAMPLES(
        after((struct request_record){.status = 200, .attempts = attempts, .attempt_count = 2}),
        "hedges_total{route=\"r\",upstream=\"u\"} 1",
        "hedges_won_total{route=\"r\",upstream=\"u\"} 1",
        "saved_total{route=\"r\",upstream=\"u\",by=\"retry\"} 0");
}
END_TEST

START_TEST(only_a_whole_success_is_saved)
{
    EXPECT_SAMPLES(after((struct request_record){.status = 200, .waited = 1}),
                   "saved_total{route=\"r\",upstream=\"u\",by=\"wait\"} 1");
    EXPECT_SAMPLES(after((struct request_record){.status = 200, .waited = 1, .cut = true}),
                   "saved_total{route=\"r\",upstream=\"u\",by=\"wait\"} 0",
                   "cut_responses_total{route=\"r\",upstream=\"u\"} 1");
    EXPECT_SAMPLES(after((struct request_record){.waited = 1}),
                   "saved_total{route=\"r\",upstream=\"u\",by=\"wait\"} 0",
                   "requests_total{route=\"r\",upstream=\"u\",status=\"0\"} 1");
}
END_TEST

START_TEST(own_responses_and_refusals_count_apart)
{
    EXPECT_SAMPLES(after((struct request_record){
                       .status = 503, .fault = FAULT_REFUSED, .stop = STOP_UNAVAILABLE}),
                   "own_responses_total{route=\"r\",upstream=\"u\",error=\"connection_refused\"} 1",
                   "stops_total{route=\"r\",upstream=\"u\",reason=\"unavailable\"} 1",
                   "stops_total{route=\"r\",upstream=\"u\",reason=\"budget\"} 0");
    EXPECT_SAMPLES(after((struct request_record){.status = 400, .fault = FAULT_BAD_REQUEST_LINE}),
                   "refusals_total{route=\"r\",upstream=\"u\",error=\"bad_request_line\"} 1");
}
END_TEST

START_TEST(a_bucket_includes_its_bound)
{
    EXPECT_SAMPLES(after((struct request_record){.status = 200, .took = 5 * MILLISECOND}),
                   "request_duration_seconds_bucket{route=\"r\",upstream=\"u\",le=\"0.0025\"} 0",
                   "request_duration_seconds_bucket{route=\"r\",upstream=\"u\",le=\"0.005\"} 1",
                   "request_duration_seconds_bucket{route=\"r\",upstream=\"u\",le=\"+Inf\"} 1",
                   "request_duration_seconds_sum{route=\"r\",upstream=\"u\"} 0.005000",
                   "budget_tokens{upstream=\"u\"} +Inf",
                   "breaker_state{address=\"http://a:1\",upstream=\"u\"} 2");
}
END_TEST

START_TEST(idle_routes_keep_their_place_and_show_only_what_alerts_use)
{
    struct metrics *metrics = metrics_new(4);
    struct route_metrics *first = metrics_route(metrics, "default", "u");
    for (int i = 0; i < 10000; i++) {
        char name[20];
        snprintf(name, sizeof name, "idle%d", i);
        metrics_route(metrics, name, "u");
    }
    ck_assert_ptr_eq(metrics_route(metrics, "default", "u"), first);
    struct buffer page = scrape(metrics);
    int series = 0;
    for (const char *at = page.data; (at = strstr(at + 1, "\"idle7\"")) != nullptr;)
        series++;
    ck_assert_int_eq(series, 6);
    buffer_free(&page);
    EXPECT_SAMPLES(metrics, "attempts_total{route=\"default\",upstream=\"u\"} 0",
                   "results_total{route=\"idle7\",upstream=\"u\",result=\"failed\"} 0",
                   "saved_total{route=\"idle7\",upstream=\"u\",by=\"wait\"} 0",
                   "stops_total{route=\"idle7\",upstream=\"u\",reason=\"budget\"} 0");
}
END_TEST

START_TEST(only_what_fails_for_a_client_counts_as_failed)
{
    static const struct {
        struct request_record record;
        const char *result;
    } cases[] = {
        {{.status = 404}, "served"},
        {{.status = 500}, "failed"},
        {{.status = 429, .stop = STOP_ATTEMPTS}, "failed"},
        {{.status = 200, .cut = true}, "failed"},
        {{.stop = STOP_CLIENT_CLOSED}, "failed"},
        {{.status = 200, .cut = true, .stop = STOP_CLIENT_CLOSED}, "client_fault"},
        {{.status = 505, .fault = FAULT_FIRST_REFUSAL}, "client_fault"},
        {{.status = 503, .fault = FAULT_TOO_MANY_CLIENTS}, "failed"},
        {{.status = 200, .has_grpc_status = true, .grpc_status = 5}, "served"},
        {{.status = 200, .has_grpc_status = true, .grpc_status = 13}, "failed"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char sample[100];
        snprintf(sample, sizeof sample, "results_total{route=\"r\",upstream=\"u\",result=\"%s\"} 1",
                 cases[i].result);
        EXPECT_SAMPLES(after(cases[i].record), sample);
    }
}
END_TEST

struct counting {
    struct route_metrics *route;
    int worker;
    pthread_t thread;
};

static void *count_many(void *argument)
{
    const struct counting *counting = argument;
    for (int i = 0; i < 50000; i++)
        metrics_count(counting->route, counting->worker,
                      &(struct request_record){.status = 200 + i % 50});
    return nullptr;
}

START_TEST(workers_lose_no_count_during_scrapes)
{
    struct metrics *metrics = metrics_new(2);
    struct counting workers[2];
    for (int i = 0; i < 2; i++) {
        workers[i] = (struct counting){.route = metrics_route(metrics, "r", "u"), .worker = i};
        pthread_create(&workers[i].thread, nullptr, count_many, &workers[i]);
    }
    for (int i = 0; i < 20; i++) {
        struct buffer page = scrape(metrics);
        buffer_free(&page);
    }
    for (int i = 0; i < 2; i++)
        pthread_join(workers[i].thread, nullptr);
    EXPECT_SAMPLES(metrics, "requests_total{route=\"r\",upstream=\"u\",status=\"249\"} 2000",
                   "request_duration_seconds_count{route=\"r\",upstream=\"u\"} 100000");
}
END_TEST

SUITE("metrics", each_retry_counts_under_the_outcome_before_it, a_hedge_is_not_a_retry,
      only_a_whole_success_is_saved, own_responses_and_refusals_count_apart,
      a_bucket_includes_its_bound, idle_routes_keep_their_place_and_show_only_what_alerts_use,
      only_what_fails_for_a_client_counts_as_failed, workers_lose_no_count_during_scrapes)
