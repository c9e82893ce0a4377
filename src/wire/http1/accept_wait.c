#include "wire/http1/accept_wait.h"

#include <sched.h>

/* The loop's timers count whole milliseconds, and an idle server accepts in a tenth of one. */
static constexpr duration POLL_BUSILY_FOR = 300;
static constexpr duration POLL_GAP_MOST = 10 * MILLISECOND;

static constexpr duration FIRST_CHECK = 16 * MILLISECOND;
static constexpr duration HANDSHAKE_PATIENCE = 250 * MILLISECOND;
static constexpr duration ANSWER_PATIENCE = SECOND;
static constexpr duration MOVING_GAP = 50 * MILLISECOND;
static constexpr duration QUEUED_GAP_MOST = 500 * MILLISECOND;
static constexpr duration STARVED_FOR = 200 * MILLISECOND;

void accept_wait_begin(struct accept_wait *wait, struct dial *dial, struct timer *timer,
                       struct accept_line *line)
{
    *wait = (struct accept_wait){.dial = dial,
                                 .timer = timer,
                                 .line = line,
                                 .began = timer->loop->now,
                                 .first_since = NEVER,
                                 .next_check = FIRST_CHECK};
}

void accept_wait_end(struct accept_wait *wait)
{
    wait->next_check = NEVER;
    if (!wait->is_in_line)
        return;
    bool was_first = wait == TAILQ_FIRST(&wait->line->polled);
    TAILQ_REMOVE(&wait->line->polled, wait, link);
    wait->is_in_line = false;
    if (was_first && !TAILQ_EMPTY(&wait->line->polled))
        timer_wake_by(TAILQ_FIRST(&wait->line->polled)->timer, wait->timer->loop->now);
}

void accept_wait_note_taken(struct accept_wait *wait)
{
    if (wait->next_check != NEVER)
        wait->line->moved_at = wait->timer->loop->now;
    accept_wait_end(wait);
}

static enum acceptance ask(struct accept_wait *wait)
{
    const struct connection *connection = &wait->dial->connection;
    if (wait->is_unknowable || connection->connecting)
        return ACCEPTANCE_UNKNOWN;
    enum acceptance acceptance = accept_probe_ask(&connection->loop->accept_probe, connection->fd);
    wait->is_unknowable = acceptance == ACCEPTANCE_UNKNOWN;
    if (acceptance != ACCEPTANCE_ACCEPTED)
        return acceptance;
    /* Whoever asked may not be the one that sends the request, and out of line it is not polled. */
    if (wait->is_in_line)
        timer_wake_by(wait->timer, connection->loop->now);
    accept_wait_note_taken(wait);
    return acceptance;
}

static void poll_again(struct accept_wait *wait)
{
    instant now = wait->timer->loop->now;
    wait->first_since = least(wait->first_since, now);
    bool is_busy = now - wait->began < POLL_BUSILY_FOR;
    if (is_busy)
        sched_yield(); /* the server may be waiting for this very core */
    duration gap = least(greatest((now - wait->first_since) / 8, MILLISECOND), POLL_GAP_MOST);
    timer_wake_by(wait->timer, is_busy ? now : now + gap);
}

bool accept_wait_is_over(struct accept_wait *wait)
{
    if (wait->next_check == NEVER)
        return true;
    if (ask(wait) != ACCEPTANCE_QUEUED) {
        duration next_check = wait->next_check;
        accept_wait_end(wait);
        wait->next_check = next_check;
        return true;
    }
    if (!wait->is_in_line)
        TAILQ_INSERT_TAIL(&wait->line->polled, wait, link);
    wait->is_in_line = true;
    if (wait == TAILQ_FIRST(&wait->line->polled))
        poll_again(wait);
    return false;
}

/* A service that is merely busy accepts by itself. To close a connection for each that it keeps
 * waiting would bring it as many new ones, and keep it busy for good. So closing stops now and
 * then, to see whether the queue still moves. */
static bool is_stuck(struct accept_line *line, instant now)
{
    if (now >= line->starved_until && now - line->moved_at >= MOVING_GAP)
        line->starved_until = now + STARVED_FOR;
    return now < line->starved_until;
}

/* Where the accept cannot be seen, a slow answer looks the same, so it is said ever more rarely. */
bool accept_wait_is_starved(struct accept_wait *wait)
{
    if (wait->next_check == NEVER || timer_wait_until(wait->timer, wait->began + wait->next_check))
        return false;
    duration age = wait->timer->loop->now - wait->began;
    enum acceptance acceptance = ask(wait);
    if (acceptance == ACCEPTANCE_ACCEPTED)
        return false;
    bool is_queued = acceptance == ACCEPTANCE_QUEUED;
    bool is_late = is_queued || age >= (wait->dial->state == DIAL_PENDING ? HANDSHAKE_PATIENCE
                                                                          : ANSWER_PATIENCE);
    bool is_starved = is_late && is_stuck(wait->line, wait->timer->loop->now);
    /* In a long queue that moves, a fixed gap would cost the square of its length. */
    duration moving_gap = least(greatest(MOVING_GAP, age / 2), QUEUED_GAP_MOST);
    duration gap_most = is_late && !is_starved ? moving_gap : is_queued ? QUEUED_GAP_MOST : NEVER;
    wait->next_check = age + least(age, gap_most);
    timer_wake_by(wait->timer, wait->began + wait->next_check);
    return is_starved;
}

bool accept_wait_may_go_on(struct accept_wait *wait)
{
    return wait->next_check != NEVER && ask(wait) != ACCEPTANCE_ACCEPTED;
}
