#include "proxy/pump.h"

static constexpr size_t SPLICE_LEAST = 16 * 1024; /* under this, copying is cheaper */
static constexpr int SIZE_LINE_ROOM = 18;

struct text pump_take(struct pump *pump, struct stream *from)
{
    struct text input = stream_input(from);
    struct body_piece piece = body_decode(&pump->body, (char *)input.at, input.length);
    stream_take(from, piece.used);
    pump->fault = piece.fault;
    if (pump_is_running(pump) && from->ended) {
        if (pump->body.framing == FRAMING_CLOSE && stream_ended_in_order(from))
            pump->body.next = BODY_DONE;
        else
            pump->fault = FAULT_INCOMPLETE;
    }
    return piece.data;
}

static struct text size_line(char room[SIZE_LINE_ROOM], size_t size)
{
    size_t first = SIZE_LINE_ROOM;
    room[--first] = '\n';
    room[--first] = '\r';
    for (; size > 0; size /= 16)
        room[--first] = "0123456789abcdef"[size % 16];
    return (struct text){room + first, SIZE_LINE_ROOM - first};
}

void pump_write(const struct pump *pump, struct stream *to, struct text head, struct text data,
                bool is_last)
{
    if (!pump->chunks_output) {
        stream_write(to, (struct text[]){head, data}, 2);
        return;
    }
    char room[SIZE_LINE_ROOM];
    struct text parts[STREAM_PARTS_MAX] = {head};
    size_t count = 1;
    if (data.length > 0) {
        parts[count++] = size_line(room, data.length);
        parts[count++] = data;
        parts[count++] = is_last ? TEXT("\r\n0\r\n") : TEXT("\r\n");
    } else if (is_last) {
        parts[count++] = TEXT("0\r\n");
    }
    if (is_last) {
        parts[count++] = buffer_text(&pump->body.trailers);
        parts[count++] = TEXT("\r\n");
    }
    stream_write(to, parts, count);
}

static bool can_splice(const struct pump *pump, const struct stream *from, const struct stream *to)
{
    bool is_large = pump->body.framing == FRAMING_LENGTH
                        ? pump->body.left >= SPLICE_LEAST
                        : pump->body.framing == FRAMING_CLOSE && pump->is_bulk;
    return is_large && !pump->chunks_output && stream_can_splice(from, to);
}

/* Returns whether another step may get further. */
static bool step(struct pump *pump, struct stream *from, struct stream *to)
{
    if (can_splice(pump, from, to)) {
        size_t moved = stream_splice(from, to, pump->body.left);
        body_skip(&pump->body, moved);
        if (moved > 0)
            pump->is_bulk = moved >= SPLICE_LEAST;
        return moved > 0 || from->ended;
    }
    bool filled = stream_fill(from, stream_step_size(to));
    struct text data = pump_take(pump, from);
    if (filled)
        pump->is_bulk = data.length >= SPLICE_LEAST;
    pump_write(pump, to, TEXT(""), data, body_is_done(&pump->body));
    return filled;
}

void pump_run(struct pump *pump, struct stream *from, struct stream *to)
{
    /* The end of the input raises no further event, so it cannot be left for the next turn. */
    for (int steps = 0; steps < STEPS_PER_TURN || from->ended; steps++)
        if (!pump_is_running(pump) || !stream_is_flushed(to) || to->error != 0 ||
            !step(pump, from, to))
            return;
}
