#include "sim/engine/request.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "base/memory.h"

static constexpr int FIRST_ERROR_STATUS = 400;
static constexpr size_t HUGE_PAGE = 2 * 1024 * 1024;

enum stage {
    STAGE_FREE,
    STAGE_READING,  /* an update's read is on its way to the service */
    STAGE_OUTBOUND, /* so is the request, or the update's write */
    STAGE_INBOUND,  /* the outcome is on its way back */
};

struct sim_attempt {
    enum stage stage;
    enum attempt_kind kind;
    bool reused;
    int endpoint;
    instant at; /* when the stage ends */
    uint64_t version;
    struct outcome outcome;
};

struct sim_request {
    struct sim_timer timer;  /* first, so that the timer leads to its owner */
    struct sidecar *sidecar; /* nullptr while it is spare */
    struct sim_request *next_spare;
    uint64_t ticket;
    instant began, last_ended;
    int status;
    bool post, retried;
    struct sim_attempt attempts[CALL_SLOTS];
    struct call call;
};

static constexpr size_t PER_BLOCK = HUGE_PAGE / sizeof(struct sim_request);

struct sim_request *request_with_ticket(const struct request_pool *pool, uint64_t ticket)
{
    return &pool->blocks.items[ticket / PER_BLOCK][ticket % PER_BLOCK];
}

/* Waiting requests are visited in no order, so small pages would each miss the address cache. */
static void add_block(struct request_pool *pool)
{
    struct sim_request *block = must(aligned_alloc(HUGE_PAGE, HUGE_PAGE));
    madvise(block, HUGE_PAGE, MADV_HUGEPAGE);
    *VECTOR_ADD(&pool->blocks) = block;
}

static struct sim_request *take_spare(struct request_pool *pool)
{
    struct sim_request *request = pool->spare;
    if (request != nullptr) {
        pool->spare = request->next_spare;
        return request;
    }
    if (pool->count % PER_BLOCK == 0)
        add_block(pool);
    request = request_with_ticket(pool, pool->count);
    *request = (struct sim_request){.timer.kind = TIMER_REQUEST, .ticket = pool->count++};
    return request;
}

static void arrive(struct trial *trial, struct sim_attempt *attempt)
{
    instant now = trial->timers->now;
    struct reply reply =
        service_receive(&trial->services[attempt->endpoint], attempt->version, now);
    stats_attempt(trial->stats, attempt->kind, now);
    attempt->stage = STAGE_INBOUND;
    attempt->at = reply.at;
    attempt->outcome = reply.outcome;
    if (reply.outcome.kind == OUTCOME_BROKEN && attempt->reused)
        attempt->outcome.kind = OUTCOME_STALE;
}

static void read_version(struct trial *trial, struct sim_attempt *attempt)
{
    attempt->version = trial->version;
    struct sim_service *service = &trial->services[attempt->endpoint];
    attempt->stage = STAGE_OUTBOUND;
    attempt->at += service_trip(service);
    attempt->at += service_trip(service);
}

/* Connections cost no time here. They are counted because a broken one is retried differently if
 * it came from the pool. */
static bool take_pooled(struct trial *trial, struct link *link, const struct step *step)
{
    if (service_hung_up(&trial->services[step->endpoint], link->idle_since, trial->timers->now))
        link->idle_connections = 0;
    if (step->reuse == REUSE_NONE || link->idle_connections == 0)
        return false;
    link->idle_connections--;
    return true;
}

static enum attempt_kind kind_of(const struct step *step)
{
    if (step->hedge)
        return ATTEMPT_HEDGE;
    return step->attempt > 1 ? ATTEMPT_RETRY : ATTEMPT_FIRST;
}

static void send_attempt(struct trial *trial, struct sim_request *request, const struct step *step)
{
    instant now = trial->timers->now;
    struct sim_attempt *attempt = &request->attempts[step->slot];
    struct sim_service *service = &trial->services[step->endpoint];
    attempt->endpoint = step->endpoint;
    attempt->kind = kind_of(step);
    if (attempt->kind == ATTEMPT_RETRY) {
        request->retried = true;
        histogram_add(&trial->stats->delays, now - request->last_ended);
    }
    const struct service_fault *barrier = service_barrier(service, now);
    if (barrier != nullptr) {
        trial->stats->failed_connects++;
        attempt->stage = STAGE_INBOUND;
        attempt->at = now + trial_connect_time(trial, service, barrier);
        attempt->outcome = (struct outcome){.kind = OUTCOME_UNREACHABLE};
        return;
    }
    attempt->reused = take_pooled(trial, &request->sidecar->links[step->endpoint], step);
    attempt->stage = trial->scenario->work == WORK_UPDATE ? STAGE_READING : STAGE_OUTBOUND;
    attempt->at = now + service_trip(service);
    call_sent(&request->call, step->slot, now);
}

/* What is on the wire reaches the service all the same, here a little early. */
static void cancel_attempt(struct trial *trial, struct sim_request *request, int slot)
{
    struct sim_attempt *attempt = &request->attempts[slot];
    if (attempt->stage == STAGE_OUTBOUND && trial->scenario->work == WORK_REQUEST)
        arrive(trial, attempt);
    attempt->stage = STAGE_FREE;
    request->last_ended = trial->timers->now;
}

static void report(struct trial *trial, struct sim_request *request, struct sim_attempt *attempt)
{
    instant now = trial->timers->now;
    attempt->stage = STAGE_FREE;
    request->last_ended = now;
    if (attempt->outcome.kind == OUTCOME_RESPONSE) {
        request->status = attempt->outcome.status;
        struct link *link = &request->sidecar->links[attempt->endpoint];
        link->idle_connections++;
        link->idle_since = now;
    }
    call_report(&request->call, (int)(attempt - request->attempts), attempt->outcome, now);
}

static void finish(struct trial *trial, struct sim_request *request, enum stop_reason reason)
{
    struct ending ending = {.began = request->began,
                            .post = request->post,
                            .failed = reason != STOP_NONE || request->status >= FIRST_ERROR_STATUS,
                            .helped = request->retried || request->call.waited > 0,
                            .reason = reason};
    stats_request(trial->stats, ending, trial->timers->now);
    call_end(&request->call, trial->timers->now);
    timer_queue_set(trial->timers, &request->timer, NEVER);
    request->sidecar = nullptr;
    request->next_spare = trial->requests->spare;
    trial->requests->spare = request;
}

static struct sim_attempt *earliest_attempt(struct sim_request *request)
{
    struct sim_attempt *earliest = nullptr;
    for (struct sim_attempt *each = request->attempts; each < request->attempts + CALL_SLOTS;
         each++)
        if (each->stage != STAGE_FREE && (earliest == nullptr || each->at < earliest->at))
            earliest = each;
    return earliest;
}

/* Moves attempts through the stages that have ended. True if the call has news from one. */
static bool move_attempts(struct trial *trial, struct sim_request *request)
{
    struct sim_attempt *attempt = nullptr;
    while ((attempt = earliest_attempt(request)) != nullptr && attempt->at <= trial->timers->now) {
        if (attempt->stage == STAGE_INBOUND) {
            report(trial, request, attempt);
            return true;
        }
        if (attempt->stage == STAGE_READING)
            read_version(trial, attempt);
        else
            arrive(trial, attempt);
    }
    return false;
}

static void run_steps(struct trial *trial, struct sim_request *request)
{
    for (;;) {
        struct step step = call_next(&request->call, trial->timers->now);
        if (step.action == STEP_SEND) {
            send_attempt(trial, request, &step);
        } else if (step.action == STEP_CANCEL) {
            cancel_attempt(trial, request, step.slot);
        } else if (step.action == STEP_ANSWER) {
            finish(trial, request, step.reason);
            return;
        } else if (!move_attempts(trial, request)) {
            const struct sim_attempt *next = earliest_attempt(request);
            timer_queue_set(trial->timers, &request->timer,
                            next != nullptr ? least(next->at, step.at) : step.at);
            return;
        }
    }
}

void request_advance(struct trial *trial, struct sim_request *request)
{
    struct sidecar *sidecar = request->sidecar;
    if (sidecar == nullptr)
        return;
    move_attempts(trial, request);
    run_steps(trial, request);
    trial_watch_gate(trial, sidecar);
}

void request_begin(struct trial *trial, struct sidecar *sidecar, bool post)
{
    struct sim_request *request = take_spare(trial->requests);
    request->sidecar = sidecar;
    request->began = trial->timers->now;
    request->status = 0;
    request->post = post;
    request->retried = false;

    struct text method = trial->scenario->work == WORK_UPDATE ? TEXT("PUT") : TEXT("GET");
    struct request_facts facts = {.method = post ? TEXT("POST") : method,
                                  .idempotency_key = post && trial->scenario->idempotency_key,
                                  .client_deadline = NEVER};
    call_begin(&request->call, &sidecar->plan, facts, &trial->jitter, request->ticket,
               request->began);
    request_advance(trial, request);
}

void requests_end(struct trial *trial)
{
    for (size_t i = 0; i < trial->requests->count; i++) {
        struct sim_request *request = request_with_ticket(trial->requests, i);
        if (request->sidecar != nullptr)
            call_end(&request->call, trial->timers->now);
    }
}

void requests_free(struct request_pool *pool)
{
    for (size_t first = 0; first < pool->count; first += PER_BLOCK)
        free(request_with_ticket(pool, first));
    VECTOR_FREE(&pool->blocks);
}
