#include "proxy/calling.h"

#include "proxy/relay.h"

static instant now(const struct exchange *exchange)
{
    return exchange->worker->loop.now;
}

void calling_begin(struct exchange *exchange)
{
    const struct request *request = &exchange->errand.request;
    struct request_facts facts = {.method = request_part(request, request->method),
                                  .conditional = request->conditional,
                                  .idempotency_key = request->idempotency_key,
                                  .upgrade = request->upgrade,
                                  .uploading = exchange->errand.upload.streamed,
                                  .client_deadline = request->deadline};
    exchange->phase = PHASE_CALLING;
    exchange->quiet_since = now(exchange);
    exchange->last_broken = FAULT_CLOSED;
    exchange->last_unreachable = FAULT_UNAVAILABLE;
    call_begin(&exchange->call, &exchange->route->plan, facts, &exchange->worker->random,
               worker_ticket(exchange->worker, exchange->errand.client->fd), now(exchange));
}

static struct attempt_record *record_of(struct exchange *exchange, int number)
{
    return (struct attempt_record *)exchange->history.data + number - 1;
}

static void start_attempt(struct exchange *exchange, const struct step *step)
{
    const struct destination *destination = &exchange->lease->destinations[step->endpoint];
    buffer_extend(&exchange->history, sizeof(struct attempt_record));
    *record_of(exchange, step->attempt) =
        (struct attempt_record){.endpoint = destination->endpoint->address.text,
                                .hedge = step->hedge,
                                .delay = now(exchange) - exchange->quiet_since};
    exchange->flying[step->slot] = attempt_new(&exchange->errand, destination, step);
}

/* A hedge that began after it takes its number. */
static void strike_from_history(struct exchange *exchange, int number)
{
    for (int later = number; later <= exchange->call.attempts; later++)
        *record_of(exchange, later) = *record_of(exchange, later + 1);
    exchange->history.length -= sizeof(struct attempt_record);
    for (int slot = 0; slot < CALL_SLOTS; slot++)
        if (exchange->flying[slot] != nullptr && exchange->flying[slot]->number > number)
            exchange->flying[slot]->number--;
}

/* Takes the attempt out of its slot, and records how it ended. The call knows that by now, and may
 * have ruled that a try which found the service unreachable does not count. */
static struct attempt *land(struct exchange *exchange, int slot, int status, enum fault fault)
{
    struct attempt *attempt = exchange->flying[slot];
    exchange->flying[slot] = nullptr;
    if (exchange->history.length >
        (size_t)exchange->call.attempts * sizeof(struct attempt_record)) {
        strike_from_history(exchange, attempt->number);
        return attempt;
    }
    exchange->quiet_since = now(exchange);
    struct attempt_record *record = record_of(exchange, attempt->number);
    record->status = status;
    record->fault = fault;
    record->took = now(exchange) - attempt->began;
    return attempt;
}

static void cancel_attempt(struct exchange *exchange, int slot, bool timed_out)
{
    enum fault fault = FAULT_NONE;
    if (timed_out) {
        bool is_past_deadline = now(exchange) >= exchange->flying[slot]->deadline;
        fault = is_past_deadline ? FAULT_DEADLINE : FAULT_ATTEMPT_TIMEOUT;
    }
    attempt_free(land(exchange, slot, 0, fault));
}

static void report_attempt(struct exchange *exchange, int slot)
{
    struct outcome outcome = attempt_result(exchange->flying[slot]);
    call_report(&exchange->call, slot, outcome, now(exchange));
    struct attempt *attempt = land(exchange, slot, outcome.status, exchange->flying[slot]->fault);
    if (outcome.kind == OUTCOME_UNREACHABLE || outcome.kind == OUTCOME_NO_RESOURCES)
        exchange->last_unreachable = attempt->fault;
    else if (outcome.kind != OUTCOME_RESPONSE)
        exchange->last_broken = attempt->fault;
    if (outcome.kind == OUTCOME_RESPONSE) {
        attempt_free(exchange->responder);
        exchange->responder = attempt;
    } else {
        attempt_free(attempt);
    }
}

/* Returns whether the attempt has ended. */
static bool advance_attempt(struct exchange *exchange, int slot)
{
    struct attempt *attempt = exchange->flying[slot];
    const struct upload *upload = &exchange->errand.upload;
    bool was_sent = attempt->sent;
    bool ended = attempt_advance(attempt);
    if (attempt->sent && upload->streamed)
        call_body_lost(&exchange->call);
    if (attempt->sent && !was_sent)
        call_sent(&exchange->call, slot, now(exchange));
    if (upload->streamed && attempt->sent && !exchange->told_uploaded &&
        body_is_done(&upload->pump.body)) {
        exchange->told_uploaded = true;
        attempt->deadline += now(exchange) - attempt->began;
        call_uploaded(&exchange->call, now(exchange));
    }
    return ended;
}

/* The call hears of one outcome at a time. Returns whether there was one. */
static bool poll_attempts(struct exchange *exchange)
{
    for (int slot = 0; slot < CALL_SLOTS; slot++) {
        if (exchange->flying[slot] != nullptr && advance_attempt(exchange, slot)) {
            report_attempt(exchange, slot);
            return true;
        }
    }
    return false;
}

void calling_end(struct exchange *exchange)
{
    for (int slot = 0; slot < CALL_SLOTS; slot++)
        if (exchange->flying[slot] != nullptr)
            cancel_attempt(exchange, slot, false);
    exchange->record.attempt_count = (size_t)exchange->call.attempts;
    exchange->record.waited = exchange->call.waited;
    call_end(&exchange->call, now(exchange));
}

static void answer(struct exchange *exchange, const struct step *step)
{
    const enum fault faults[] = {[ANSWER_BROKEN] = exchange->last_broken,
                                 [ANSWER_UNREACHABLE] = exchange->last_unreachable,
                                 [ANSWER_ATTEMPT_TIMEOUT] = FAULT_ATTEMPT_TIMEOUT,
                                 [ANSWER_DEADLINE] = FAULT_DEADLINE,
                                 [ANSWER_CLIENT_DEADLINE] = FAULT_CLIENT_DEADLINE};
    exchange->record.stop = step->reason;
    calling_end(exchange);
    if (step->answer == ANSWER_RESPONSE)
        relay_begin(exchange);
    else
        relay_own_response(exchange, faults[step->answer]);
}

/* Returns whether it started an attempt. */
static bool obey(struct exchange *exchange)
{
    if (exchange->errand.client->ended && !exchange->told_closed) {
        exchange->told_closed = true;
        call_client_closed(&exchange->call);
    }
    for (bool started = false;;) {
        struct step step = call_next(&exchange->call, now(exchange));
        switch (step.action) {
        case STEP_SEND:
            start_attempt(exchange, &step);
            started = true;
            break;
        case STEP_CANCEL:
            cancel_attempt(exchange, step.slot, step.timed_out);
            break;
        case STEP_WAIT:
            exchange->wake_at = step.at;
            return started;
        case STEP_ANSWER:
            answer(exchange, &step);
            return false;
        }
    }
}

void calling_advance(struct exchange *exchange)
{
    for (bool again = true; again;) {
        if (exchange->responder != nullptr)
            attempt_keep(exchange->responder);
        again = poll_attempts(exchange);
        again |= obey(exchange);
        again &= exchange->phase == PHASE_CALLING;
    }
}
