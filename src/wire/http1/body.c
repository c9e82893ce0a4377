#include "wire/http1/body.h"

#include "base/hex.h"

static constexpr size_t SIZE_LINE_ROOM = 18;

static void note_progress(struct http1_source *source)
{
    const struct decoder *decoder = &source->decoder;
    bool has_length = decoder->framing == FRAMING_LENGTH || decoder->framing == FRAMING_NONE;
    source->source.left = has_length ? decoder->left : LENGTH_UNKNOWN;
    source->source.has_ended = decoder_is_done(decoder);
    source->source.trailers = buffer_text(&decoder->trailers);
    source->source.has_more = connection_may_have_input(source->connection);
}

static void note_read(struct http1_source *source)
{
    note_progress(source);
    if (!source->source.has_ended && !source->is_tunnel)
        connection_ask_for_rest(source->connection, source->source.left);
}

static void note_end_of_input(struct http1_source *source)
{
    const struct connection *connection = source->connection;
    bool is_orderly =
        connection_ended_in_order(connection) || (source->is_tunnel && connection->error == 0);
    if (source->decoder.framing == FRAMING_CLOSE && is_orderly)
        source->decoder.next = DECODER_DONE;
    else
        source->source.fault = FAULT_INCOMPLETE;
}

static struct text read_body(struct source *base, size_t most)
{
    struct http1_source *source = (struct http1_source *)base;
    struct connection *connection = source->connection;
    /* A little past the end, which leaves room for the records of TLS. */
    if (most > 0)
        connection_fill(connection, base->left < most ? base->left + QUOTA_EXEMPT : most);
    struct text input = connection_input(connection);
    struct decoded decoded = decoder_run(&source->decoder, (char *)input.at, input.length);
    connection_take(connection, decoded.used);
    base->fault = decoded.fault;
    if (connection->ended && base->fault == FAULT_NONE && !decoder_is_done(&source->decoder))
        note_end_of_input(source);
    note_read(source);
    return decoded.data;
}

static struct connection *raw_source(struct source *base)
{
    struct http1_source *source = (struct http1_source *)base;
    struct connection *connection = source->connection;
    bool is_raw = source->decoder.framing != FRAMING_CHUNKED && !connection->ended &&
                  connection_input(connection).length == 0;
    return is_raw ? connection : nullptr;
}

static void skip(struct source *base, size_t length)
{
    struct http1_source *source = (struct http1_source *)base;
    decoder_skip(&source->decoder, length);
    note_read(source);
}

void http1_source_open(struct http1_source *source, struct connection *connection)
{
    static const struct source_ops ops = {read_body, raw_source, skip};
    source->source = (struct source){.ops = &ops};
    source->connection = connection;
    note_progress(source);
}

static struct text size_line(char room[SIZE_LINE_ROOM], size_t size)
{
    size_t first = SIZE_LINE_ROOM;
    room[--first] = '\n';
    room[--first] = '\r';
    for (; size > 0; size /= 16)
        room[--first] = hex_digit(size);
    return (struct text){room + first, SIZE_LINE_ROOM - first};
}

static void write_chunk(struct connection *connection, struct text head, struct piece piece)
{
    char room[SIZE_LINE_ROOM];
    struct text parts[CONNECTION_PARTS_MAX] = {head};
    size_t count = 1;
    if (piece.data.length > 0) {
        parts[count++] = size_line(room, piece.data.length);
        parts[count++] = piece.data;
        parts[count++] = piece.is_last ? TEXT("\r\n0\r\n") : TEXT("\r\n");
    } else if (piece.is_last) {
        parts[count++] = TEXT("0\r\n");
    }
    if (piece.is_last) {
        parts[count++] = piece.trailers;
        parts[count++] = TEXT("\r\n");
    }
    connection_write(connection, parts, count);
}

void http1_sink_begin(struct http1_sink *sink, struct text head, struct piece first)
{
    if (sink->is_chunked)
        write_chunk(sink->connection, head, first);
    else
        connection_write(sink->connection, (struct text[]){head, first.data}, 2);
    sink->sink.has_ended = first.is_last;
    if (first.is_last && sink->is_tunnel)
        connection_shut_down(sink->connection);
}

static void write_body(struct sink *sink, struct piece piece)
{
    http1_sink_begin((struct http1_sink *)sink, TEXT(""), piece);
}

static struct sink_state state_of(const struct sink *sink)
{
    const struct connection *connection = ((const struct http1_sink *)sink)->connection;
    return (struct sink_state){.is_flushed =
                                   connection_is_flushed(connection) && connection->error == 0,
                               .is_broken = connection->error != 0,
                               .moved_at = connection->moved_at};
}

static struct connection *raw_sink(struct sink *base)
{
    struct http1_sink *sink = (struct http1_sink *)base;
    return sink->is_chunked ? nullptr : sink->connection;
}

void http1_sink_open(struct http1_sink *sink, struct connection *connection)
{
    static const struct sink_ops ops = {state_of, write_body, raw_sink};
    *sink = (struct http1_sink){.sink.ops = &ops, .connection = connection};
}

void http1_open_tunnel(struct http1_source *source, struct http1_sink *sink)
{
    decoder_free(&source->decoder);
    decoder_begin_until_close(&source->decoder);
    http1_source_open(source, sink->connection);
    http1_sink_open(sink, sink->connection);
    source->is_tunnel = sink->is_tunnel = true;
}
