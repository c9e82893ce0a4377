#include "report/breaker_log.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "base/message.h"

static void describe_opening(const struct breaker_news *news, struct buffer *line)
{
    if (news->cause.kind == CAUSE_UNREACHABLE) {
        buffer_add(line, TEXT("opened: no connection could be made"));
    } else {
        buffer_printf(line, "opened: failures in a row: %d, the last ", news->failures);
        if (news->cause.kind == CAUSE_STATUS)
            buffer_printf(line, "a %d", news->cause.status);
        else
            buffer_add(line, text_of(news->cause.kind == CAUSE_TIMEOUT ? "a timeout"
                                                                       : "a broken response"));
    }
    buffer_printf(line, "; requests held: %zu", news->waiting);
}

static void describe_closing(const struct breaker_news *news, struct buffer *line)
{
    buffer_printf(line, "closed after %.1f s: %s; requests held: %zu, turned away: %" PRIu64,
                  (double)news->lasted / SECOND,
                  news->event == NEWS_RECOVERED ? "the endpoint is back" : "no recent failure",
                  news->waiting, news->turned_away);
}

void breaker_log_write(const struct gate_step *step, const char *upstream)
{
    const struct breaker_news *news = &step->news;
    struct buffer line = {};
    if (news->event == NEWS_OPENED)
        describe_opening(news, &line);
    else
        describe_closing(news, &line);
    if (news->merged > 0)
        buffer_printf(&line, "; earlier changes not shown: %" PRIu64, news->merged);
    if (upstream != nullptr)
        buffer_printf(&line, "; upstream: %s", upstream);
    message("breaker of %s %.*s", news->endpoint, (int)line.length, line.data);
    buffer_free(&line);
}
