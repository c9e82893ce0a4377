#include "sim/request.h"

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

struct attempt {
    enum stage stage;
    enum attempt_kind kind;
    bool reused;
    instant at; /* when the stage ends */
    uint64_t version;
    struct outcome outcome;
};

struct request {
    struct timer timer;      /* first, so that the timer leads to its owner */
    struct sidecar *sidecar; /* nullptr while it is spare */
    struct request *next_spare;
    uint64_t ticket;
    instant began, last_ended;
    int status;
    bool post, retried;
    struct attempt attempts[CALL_SLOTS];
    struct call call;
};

static constexpr size_t PER_BLOCK = HUGE_PAGE / sizeof(struct request);

struct request *request_with_ticket(const struct request_pool *pool, uint64_t ticket)
{
    return &pool->blocks[ticket / PER_BLOCK][ticket % PER_BLOCK];
}

/* Waiting requests are visited in no order, so small pages would each miss the address cache. */
static void add_block(struct request_pool *pool)
{
    size_t blocks = pool->count / PER_BLOCK;
    pool->blocks = must(reallocarray(pool->blocks, blocks + 1, sizeof(struct request *)));
    pool->blocks[blocks] = must(aligned_alloc(HUGE_PAGE, HUGE_PAGE));
    madvise(pool->blocks[blocks], HUGE_PAGE, MADV_HUGEPAGE);
}

static struct request *take_spare(struct request_pool *pool)
{
    struct request *request = pool->spare;
    if (request != nullptr) {
        pool->spare = request->next_spare;
        return request;
    }
    if (pool->count % PER_BLOCK == 0)
        add_block(pool);
    request = request_with_ticket(pool, pool->count);
    *request = (struct request){.timer.kind = TIMER_REQUEST, .ticket = pool->count++};
    return request;
}

static void arrive(struct world *world, struct attempt *attempt)
{
    instant now = world->agenda->now;
    struct reply reply = service_receive(&world->service, attempt->version, now);
    ledger_attempt(world->ledger, attempt->kind, now);
    attempt->stage = STAGE_INBOUND;
    attempt->at = reply.at;
    attempt->outcome = reply.outcome;
    if (reply.outcome.kind == OUTCOME_BROKEN && attempt->reused)
        attempt->outcome.kind = OUTCOME_STALE;
}

static void read_version(struct world *world, struct attempt *attempt)
{
    attempt->version = world->service.version;
    attempt->stage = STAGE_OUTBOUND;
    attempt->at += service_trip(&world->service);
    attempt->at += service_trip(&world->service);
}

/* Connections cost no time here. They are counted because a broken one is retried differently if
 * it came from the pool. */
static bool take_pooled(struct world *world, struct sidecar *sidecar, enum reuse reuse)
{
    if (service_hung_up(&world->service, sidecar->idle_since, world->agenda->now))
        sidecar->idle_connections = 0;
    if (reuse == REUSE_NONE || sidecar->idle_connections == 0)
        return false;
    sidecar->idle_connections--;
    return true;
}

static enum attempt_kind kind_of(const struct step *step)
{
    if (step->hedge)
        return ATTEMPT_HEDGE;
    return step->attempt > 1 ? ATTEMPT_RETRY : ATTEMPT_FIRST;
}

static void send_attempt(struct world *world, struct request *request, const struct step *step)
{
    instant now = world->agenda->now;
    struct attempt *attempt = &request->attempts[step->slot];
    attempt->kind = kind_of(step);
    if (attempt->kind == ATTEMPT_RETRY) {
        request->retried = true;
        histogram_add(&world->ledger->delays, now - request->last_ended);
    }
    const struct service_fault *barrier = service_barrier(&world->service, now);
    if (barrier != nullptr) {
        world->ledger->failed_connects++;
        attempt->stage = STAGE_INBOUND;
        attempt->at = now + world_connect_time(world, barrier);
        attempt->outcome = (struct outcome){.kind = OUTCOME_UNREACHABLE};
        return;
    }
    attempt->reused = take_pooled(world, request->sidecar, step->reuse);
    attempt->stage = world->scenario->work == WORK_UPDATE ? STAGE_READING : STAGE_OUTBOUND;
    attempt->at = now + service_trip(&world->service);
    call_sent(&request->call, step->slot, now);
}

/* What is on the wire reaches the service all the same, here a little early. */
static void cancel_attempt(struct world *world, struct request *request, int slot)
{
    struct attempt *attempt = &request->attempts[slot];
    if (attempt->stage == STAGE_OUTBOUND && world->scenario->work == WORK_REQUEST)
        arrive(world, attempt);
    attempt->stage = STAGE_FREE;
    request->last_ended = world->agenda->now;
}

static void report(struct world *world, struct request *request, struct attempt *attempt)
{
    instant now = world->agenda->now;
    attempt->stage = STAGE_FREE;
    request->last_ended = now;
    if (attempt->outcome.kind == OUTCOME_RESPONSE) {
        request->status = attempt->outcome.status;
        request->sidecar->idle_connections++;
        request->sidecar->idle_since = now;
    }
    call_report(&request->call, (int)(attempt - request->attempts), attempt->outcome, now);
}

static void finish(struct world *world, struct request *request, enum stop_reason reason)
{
    struct ending ending = {.began = request->began,
                            .post = request->post,
                            .failed = reason != STOP_NONE || request->status >= FIRST_ERROR_STATUS,
                            .helped = request->retried || request->call.waited > 0,
                            .reason = reason};
    ledger_request(world->ledger, ending, world->agenda->now);
    call_end(&request->call, world->agenda->now);
    agenda_set(world->agenda, &request->timer, NEVER);
    request->sidecar = nullptr;
    request->next_spare = world->requests->spare;
    world->requests->spare = request;
}

static struct attempt *earliest_attempt(struct request *request)
{
    struct attempt *earliest = nullptr;
    for (struct attempt *each = request->attempts; each < request->attempts + CALL_SLOTS; each++)
        if (each->stage != STAGE_FREE && (earliest == nullptr || each->at < earliest->at))
            earliest = each;
    return earliest;
}

/* Moves attempts through the stages that have ended. True if the call has news from one. */
static bool move_attempts(struct world *world, struct request *request)
{
    struct attempt *attempt = nullptr;
    while ((attempt = earliest_attempt(request)) != nullptr && attempt->at <= world->agenda->now) {
        if (attempt->stage == STAGE_INBOUND) {
            report(world, request, attempt);
            return true;
        }
        if (attempt->stage == STAGE_READING)
            read_version(world, attempt);
        else
            arrive(world, attempt);
    }
    return false;
}

static void obey_call(struct world *world, struct request *request)
{
    for (;;) {
        struct step step = call_next(&request->call, world->agenda->now);
        if (step.action == STEP_SEND) {
            send_attempt(world, request, &step);
        } else if (step.action == STEP_CANCEL) {
            cancel_attempt(world, request, step.slot);
        } else if (step.action == STEP_ANSWER) {
            finish(world, request, step.reason);
            return;
        } else if (!move_attempts(world, request)) {
            const struct attempt *next = earliest_attempt(request);
            agenda_set(world->agenda, &request->timer,
                       next != nullptr ? least(next->at, step.at) : step.at);
            return;
        }
    }
}

void request_advance(struct world *world, struct request *request)
{
    struct sidecar *sidecar = request->sidecar;
    if (sidecar == nullptr)
        return;
    move_attempts(world, request);
    obey_call(world, request);
    world_watch_gate(world, sidecar);
}

void request_begin(struct world *world, struct sidecar *sidecar, bool post)
{
    struct request *request = take_spare(world->requests);
    request->sidecar = sidecar;
    request->began = world->agenda->now;
    request->status = 0;
    request->post = post;
    request->retried = false;

    struct text method = world->scenario->work == WORK_UPDATE ? TEXT("PUT") : TEXT("GET");
    struct request_facts facts = {.method = post ? TEXT("POST") : method,
                                  .idempotency_key = post && world->scenario->idempotency_key,
                                  .client_deadline = NEVER};
    call_begin(&request->call, &sidecar->plan, facts, &world->jitter, request->ticket,
               request->began);
    request_advance(world, request);
}

void requests_end(struct world *world)
{
    for (size_t i = 0; i < world->requests->count; i++) {
        struct request *request = request_with_ticket(world->requests, i);
        if (request->sidecar != nullptr)
            call_end(&request->call, world->agenda->now);
    }
}

void requests_free(struct request_pool *pool)
{
    for (size_t first = 0; first < pool->count; first += PER_BLOCK)
        free(request_with_ticket(pool, first));
    free(pool->blocks);
}
