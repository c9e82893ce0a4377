#include "proxy/grpc_relay.h"

static void note_piece(struct grpc_relay *relay, struct piece piece)
{
    grpc_framing_pass(&relay->framing, piece.data);
    relay->source = (struct source){relay->source.ops, LENGTH_UNKNOWN, piece.trailers,
                                    piece.is_last,     piece.has_more, FAULT_NONE};
    if (piece.is_last)
        relay->status = grpc_read_ending(piece.trailers).status;
}

static void end_by_itself(struct grpc_relay *relay)
{
    relay->cause =
        grpc_has_expired(relay->expires, relay->loop->now) ? FAULT_GRPC_TIMEOUT : FAULT_INCOMPLETE;
    if (!grpc_is_between_messages(&relay->framing)) {
        relay->source.fault = FAULT_INCOMPLETE;
        return;
    }
    const struct fault_facts *facts = fault_facts(relay->cause);
    struct buffer message = {};
    buffer_printf(&message, "retryd: %s", facts->line);
    grpc_write_ending(grpc_code_for(facts->status), buffer_text(&message), &relay->own_trailers);
    buffer_free(&message);
    note_piece(relay,
               (struct piece){.trailers = buffer_text(&relay->own_trailers), .is_last = true});
}

static struct text read_body(struct source *source, size_t most)
{
    struct grpc_relay *relay = (struct grpc_relay *)source;
    struct piece piece = source_read(relay->inner, most);
    note_piece(relay, piece);
    if (!piece.is_last && (relay->inner->fault != FAULT_NONE || relay->loop->now >= relay->expires))
        end_by_itself(relay);
    return piece.data;
}

void grpc_relay_open(struct grpc_relay *relay, struct source *inner, struct piece first,
                     const struct loop *loop, instant expires)
{
    static const struct source_ops ops = {.read = read_body};
    *relay = (struct grpc_relay){.source.ops = &ops,
                                 .inner = inner,
                                 .loop = loop,
                                 .expires = expires,
                                 .status = GRPC_NO_STATUS};
    note_piece(relay, first);
}

void grpc_relay_close(struct grpc_relay *relay)
{
    buffer_free(&relay->own_trailers);
}
