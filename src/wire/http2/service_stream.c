#include "wire/http2/service_stream.h"

#include "base/memory.h"
#include "wire/http2/request_head.h"

struct http2_service_stream *http2_service_of(struct service_stream *base)
{
    return CONTAINER_OF(base, struct http2_service_stream, stream);
}

void http2_service_init(struct http2_service_stream *stream, const struct service_ops *ops,
                        struct loop *loop, const struct stream_options *options)
{
    *stream = (struct http2_service_stream){.stream = {.ops = ops,
                                                       .request_body = &stream->body.sink,
                                                       .response_body = &stream->body.source},
                                            .max_head = options->max_head,
                                            .head_offset = UINT64_MAX,
                                            .heads = freelist_take_buffer(&loop->freelist),
                                            .dial = *options->dial};
    stream->dial.protocol = PROTOCOL_HTTP2;
    http2_stream_init(&stream->body, loop, options->waker);
}

bool http2_service_close(struct http2_service_stream *stream)
{
    freelist_put_buffer(&stream->body.loop->freelist, &stream->heads);
    return http2_stream_close(&stream->body, NGHTTP2_CANCEL);
}

void http2_service_send(struct http2_service_stream *stream, struct http2_session *session,
                        const struct request *request, const struct forwarding *forwarding,
                        struct piece first)
{
    struct http2_stream *body = &stream->body;
    struct name_values *list = &session->outgoing;
    http2_request_write(request, forwarding, !connection_is_plain(session->connection),
                        &body->loop->head, list);
    stream->is_head = request->is_head;
    /* A gRPC call must end with DATA: grpc-go does not notice an end on HEADERS. */
    const nghttp2_data_provider *provider =
        http2_stream_provider(request->grpc.is_call ? (struct piece){} : first);
    body->id =
        nghttp2_submit_request(session->nghttp2, nullptr, list->items, list->count, provider, body);
    must(body->id > 0 ? body : nullptr); /* the pool has checked all but the memory */
    body->session = session;
    stream->stream.delivery = DELIVERY_MAYBE_PROCESSED;
    http2_stream_begin(body, first);
}

static void fail(struct http2_service_stream *stream, enum fault fault)
{
    if (stream->stream.fault == FAULT_NONE && !stream->has_final_head)
        stream->stream.fault = fault;
}

/* Interim heads share max_head with the final one, so they cannot go on for ever. */
size_t http2_service_block_room(const struct http2_service_stream *stream)
{
    size_t used = stream->has_final_head ? 0 : stream->heads_size;
    return used < stream->max_head ? stream->max_head - used : 0;
}

/* nghttp2 has checked that the block starts with a status of three digits. */
static void keep_head(struct http2_service_stream *stream, const struct block *block)
{
    stream->has_heard = true;
    bool fits = block->size <= http2_service_block_room(stream);
    stream->heads_size += block->size;
    if (!fits || block->fields.count == 0) {
        fail(stream, FAULT_RESPONSE_HEAD_SIZE);
        return;
    }
    struct text rest = buffer_text(&block->bytes);
    struct text status = block_next(block->fields.items, &rest).value;
    if (status.at[0] == '0')
        fail(stream, FAULT_MALFORMED);
    if (stream->stream.fault != FAULT_NONE)
        return;
    stream->has_final_head = status.at[0] != '1';
    block_pack(block, &stream->heads);
}

void http2_service_note_frame(struct http2_service_stream *stream, const nghttp2_frame *frame,
                              const struct block *block)
{
    if (frame->hd.type == NGHTTP2_HEADERS && stream->has_final_head)
        http2_stream_note_trailers(&stream->body, block, stream->max_head);
    else if (frame->hd.type == NGHTTP2_HEADERS)
        keep_head(stream, block);
    if (frame->hd.type == NGHTTP2_RST_STREAM) {
        stream->was_reset = true;
        stream->was_refused =
            frame->rst_stream.error_code == NGHTTP2_REFUSED_STREAM && !stream->has_heard;
    }
    http2_stream_note_received(&stream->body, frame);
}

/* nghttp2's own code for a close proves nothing, so only the frames that came are believed. */
void http2_service_note_closed(struct http2_service_stream *stream, bool is_unprocessed,
                               enum fault fault)
{
    http2_stream_note_closed(&stream->body);
    if (is_unprocessed && !stream->has_heard) {
        stream->stream.delivery = DELIVERY_NOT_PROCESSED;
        fail(stream, fault != FAULT_NONE ? fault : FAULT_CLOSED);
    } else if (fault != FAULT_NONE) {
        fail(stream, fault == FAULT_CLOSED && stream->has_heard ? FAULT_INCOMPLETE : fault);
    } else if (stream->was_reset) {
        fail(stream, stream->was_refused ? FAULT_STREAM_REFUSED : FAULT_STREAM_RESET);
    } else {
        fail(stream, FAULT_MALFORMED);
    }
}

enum progress http2_service_receive(struct service_stream *base, struct response *response)
{
    struct http2_service_stream *stream = http2_service_of(base);
    struct text rest = text_after(buffer_text(&stream->heads), stream->heads_taken);
    if (rest.length == 0)
        return PROGRESS_NONE;
    struct fields *fields = &stream->body.loop->fields;
    uint64_t status = 0;
    (void)number_read(block_unpack(&rest, fields), &status);
    uint64_t length = LENGTH_UNKNOWN;
    VECTOR_EACH(field, fields)
        if (field->kind == FIELD_CONTENT_LENGTH)
            (void)number_read(field->value, &length);
    stream->heads_taken = stream->heads.length - rest.length;
    response_read(response, (int)status, status_reason((int)status), fields);
    if (status < 200)
        return PROGRESS_INTERIM;
    stream->body.source.left = status_has_body((int)status, stream->is_head) ? length : 0;
    return PROGRESS_FINAL;
}

/* A reset ends the response too, unless that has all come. */
void http2_service_cut_request(struct service_stream *base)
{
    struct http2_stream *body = &http2_service_of(base)->body;
    if (!body->has_received_end && body->fault == FAULT_NONE)
        body->fault = FAULT_INCOMPLETE;
}

void http2_service_rest(struct service_stream *base)
{
    http2_stream_rest(&http2_service_of(base)->body);
}
