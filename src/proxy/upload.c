#include "proxy/upload.h"

static constexpr size_t SMALL_BODY = 64 * 1024;
static constexpr size_t CHUNKED_STEP = 64 * 1024;

static bool try_hold(struct upload *upload, uint64_t extra)
{
    uint64_t total = upload->held.length + extra;
    size_t ceiling = upload->limits->max_buffered;
    if (total > SMALL_BODY)
        ceiling = ceiling_for_bulk(ceiling);
    if (total > upload->limits->max_replay || !charge_try_add(&upload->charge, extra, ceiling))
        return false;
    if (buffer_try_reserve(&upload->held, extra))
        return true;
    charge_remove(&upload->charge, extra);
    return false;
}

void upload_begin(struct upload *upload, const struct limits *limits, _Atomic size_t *bytes_held,
                  size_t head_bytes)
{
    upload->limits = limits;
    upload->charge.total = bytes_held;
    upload->head_bytes = head_bytes;
    uint64_t declared = upload->pump.body.left;
    upload->streamed = charge_add(&upload->charge, head_bytes) > limits->max_buffered ||
                       (declared > 0 && !try_hold(upload, declared));
}

/* Room is made first, since what has been taken from the input cannot be put back. */
static void take_chunks(struct upload *upload, struct stream *client)
{
    if (!buffer_try_reserve(&upload->held, stream_input(client).length)) {
        upload->streamed = true;
        return;
    }
    struct text data = pump_take(&upload->pump, client);
    if (data.length > 0 && !try_hold(upload, data.length)) {
        upload->streamed = true;
        charge_add(&upload->charge, data.length);
    }
    buffer_add(&upload->held, data);
}

/* Returns whether it got anything. */
static bool read_more(struct upload *upload, struct stream *client)
{
    struct body *body = &upload->pump.body;
    if (body->framing == FRAMING_CHUNKED)
        return stream_fill(client, CHUNKED_STEP);
    if (body->left < STREAM_READ_ROOM)
        return stream_fill(client, BLOCK_SIZE);
    size_t length = stream_read(client, upload->held.data + upload->held.length, body->left);
    upload->held.length += length;
    body_skip(body, length);
    return length > 0;
}

static bool wants_more(const struct upload *upload)
{
    return pump_is_running(&upload->pump) && !upload->streamed;
}

bool upload_receive(struct upload *upload, struct stream *client)
{
    struct pump *pump = &upload->pump;
    bool is_chunked = pump->body.framing == FRAMING_CHUNKED;
    for (int steps = 0; wants_more(upload); steps++) {
        if (is_chunked)
            take_chunks(upload, client);
        else
            buffer_add(&upload->held, pump_take(pump, client));
        if (wants_more(upload) &&
            (steps == STEPS_PER_TURN || (!read_more(upload, client) && !client->ended)))
            return false;
    }
    /* A length is what every server understands; only trailers need chunks. */
    pump->chunks_output = is_chunked && (upload->streamed || pump->body.trailers.length > 0);
    return true;
}

void upload_drop_held(struct upload *upload)
{
    buffer_free(&upload->held);
    charge_remove(&upload->charge, upload->charge.bytes - upload->head_bytes);
}

void upload_free(struct upload *upload)
{
    buffer_free(&upload->held);
    charge_remove(&upload->charge, upload->charge.bytes);
    body_free(&upload->pump.body);
}
