/* The whole path from client to service and back, in either version on either leg. Input: two bytes
 * of options, what the client sends, and a part for each of the service's replies (see stage.h). */
#include "reference.h"
#include "stage.h"
#include "target.h"

enum : uint8_t { STREAMS_BODIES = 1, REPLACES_HOST = 2, ANSWERS_EARLY = 4, LEAVES_EARLY = 32 };
enum : uint8_t { HAS_FRAMES = 1, HAS_BREAKER = 8, HEDGES = 16, IS_PATIENT = 32 };

/* A request and its response, as one leg carried them. */
struct pair {
    struct parsed request, response;
    enum shape request_shape, response_shape;
    bool is_disowned; /* by the service's GOAWAY */
    bool was_ended;   /* by retryd, with a gRPC status that says so */
};

struct leg {
    VECTOR(struct pair) pairs;
    VECTOR(struct streams) streams; /* which hold the texts of HTTP/2 */
    bool has_surplus;               /* after a reply, which may pass for the next one */
};

static bool has_field(const struct parsed *message, const char *name, const char *value)
{
    struct text found = {};
    return reference_count(message, name, &found) > 0 &&
           (value == nullptr || text_equals(found, text_of(value)));
}

static bool is_own(const struct parsed *response)
{
    return has_field(response, "proxy-status", nullptr);
}

/* A head that declares no body says all there is, though its stream may yet be reset. */
static enum shape take_message(struct stream *stream, bool is_retryds, struct parsed *message)
{
    if (stream == nullptr)
        return SHAPE_UNFINISHED;
    REQUIRE(!is_retryds || (stream->shape != SHAPE_INVALID && !stream->has_bad_field));
    *message = stream->message;
    stream->message.body = (struct buffer){};
    if (is_retryds || !has_field(message, "content-length", "0"))
        return stream->shape;
    message->body.length = 0;
    return SHAPE_WHOLE;
}

static void read_streams(struct leg *leg, const struct tape *tape, bool is_client)
{
    struct streams sent = reference_streams(buffer_text(&tape->sent));
    struct streams received = reference_streams(buffer_text(&tape->received));
    const struct streams *requests = is_client ? &sent : &received;
    const struct streams *responses = is_client ? &received : &sent;
    REQUIRE(!received.is_broken);
    VECTOR_EACH(stream, &received.all)
        REQUIRE(reference_stream(requests, stream->id) != nullptr);
    VECTOR_EACH(request, &requests->all) {
        struct stream *response = reference_stream(responses, request->id);
        struct pair *pair = VECTOR_ADD(&leg->pairs);
        *pair = (struct pair){
            .is_disowned = request->id > responses->last_taken,
            .was_ended = is_client && response != nullptr &&
                         contains(buffer_text(&response->trailers), TEXT("grpc-message: retryd"))};
        pair->request_shape = take_message(request, !is_client, &pair->request);
        pair->response_shape = take_message(response, is_client, &pair->response);
        /* Only here can a response be invalid and not be one that llhttp might take. */
        if (pair->response_shape == SHAPE_INVALID)
            pair->response_shape = SHAPE_UNFINISHED;
    }
    *VECTOR_ADD(&leg->streams) = sent;
    *VECTOR_ADD(&leg->streams) = received;
}

static void read_service(struct leg *leg, const struct tape *tape)
{
    struct text received = buffer_text(&tape->received);
    bool may_switch = contains(buffer_text(&tape->sent), TEXT("101"));
    for (size_t i = 0; received.length > 0; i++) {
        struct pair *pair = VECTOR_ADD(&leg->pairs);
        *pair = (struct pair){};
        pair->request_shape = reference_request(&received, &pair->request);
        REQUIRE(pair->request_shape != SHAPE_INVALID);
        struct text reply = i < tape->replies.count ? tape->replies.items[i] : TEXT("");
        pair->response_shape = reference_response(&reply, pair->request.method, &pair->response);
        leg->has_surplus |= pair->response_shape == SHAPE_WHOLE && reply.length > 0;
        if (pair->response.status >= 200 && pair->response_shape == SHAPE_UNFINISHED &&
            !has_field(&pair->response, "content-length", nullptr) &&
            !has_field(&pair->response, "transfer-encoding", nullptr))
            pair->response_shape = SHAPE_WHOLE; /* at the close */
        if (pair->request_shape != SHAPE_WHOLE ||
            (may_switch && has_field(&pair->request, "upgrade", nullptr)))
            break;
    }
}

/* The client gets well-formed responses, one for each request, and none after a bad request's. */
static void read_client(struct leg *leg, const struct tape *tape)
{
    struct text requests = buffer_text(&tape->sent), received = buffer_text(&tape->received);
    bool may_go_on = true;
    for (bool has_more = true; has_more && requests.length > 0;) {
        struct pair *pair = VECTOR_ADD(&leg->pairs);
        *pair = (struct pair){.response_shape = SHAPE_UNFINISHED};
        pair->request_shape = reference_request(&requests, &pair->request);
        has_more = pair->request_shape == SHAPE_WHOLE;
        if (!may_go_on)
            continue;
        pair->response_shape = reference_response(&received, pair->request.method, &pair->response);
        REQUIRE(pair->response_shape != SHAPE_INVALID);
        bool is_whole = pair->response_shape == SHAPE_WHOLE;
        bool closes = has_field(&pair->response, "connection", "close");
        /* A refusal can come before the method is known, so it may have a body even for a HEAD. */
        if (is_whole && closes && !is_own(&pair->response))
            REQUIRE(received.length == 0);
        may_go_on = is_whole && pair->response.status != 101 && !closes;
    }
    REQUIRE(!may_go_on || received.length == 0);
}

static bool has_same_head(const struct parsed *asked, const struct parsed *delivered)
{
    bool may_be_rewritten = asked->target.length == 0 || asked->target.at[0] != '/';
    return text_equals(asked->method, delivered->method) &&
           (may_be_rewritten || text_equals(asked->target, delivered->target));
}

static bool has_same_body(const struct parsed *one, const struct parsed *other)
{
    return text_equals(buffer_text(&one->body), buffer_text(&other->body));
}

static bool is_alike(const struct pair *pair, const struct parsed *request)
{
    return pair->request_shape == SHAPE_WHOLE && has_same_head(&pair->request, request) &&
           has_same_body(&pair->request, request);
}

static bool may_be_repeated(const struct script *script, const struct parsed *request)
{
    /* With Retryd-Stop: unavailable, a service says that it did nothing. */
    struct text method = request->method;
    return text_equals(method, TEXT("GET")) || text_equals(method, TEXT("HEAD")) ||
           text_equals(method, TEXT("PUT")) || contains(script->replies, TEXT("unavailable")) ||
           contains(request->target, TEXT("again")) || contains(request->target, TEXT("/grpc."));
}

/* Each request that arrives whole is one that the client sent whole. An unsafe one arrives once,
 * and not at all if the client was told that it did not. */
static void check_delivery(const struct script *script, const struct leg *client,
                           const struct leg *service, const struct parsed *request)
{
    REQUIRE(reference_count(request, "host", nullptr) == 1);
    REQUIRE(reference_count(request, "retryd-attempt", nullptr) == 1);
    int asked = 0, delivered = 0;
    VECTOR_EACH(pair, &client->pairs)
        asked += is_alike(pair, request) && !pair->is_disowned;
    REQUIRE(asked > 0);
    if (may_be_repeated(script, request) || contains(script->requests, TEXT("://")))
        return;
    VECTOR_EACH(pair, &service->pairs)
        delivered += is_alike(pair, request) && !pair->is_disowned;
    REQUIRE(delivered <= asked);
}

/* A whole response is a whole reply to such a request, unless llhttp took a reply that the
 * reference does not. A failure that was kept through a retry may have lost its body. */
static bool comes_from_its_reply(const struct leg *service, const struct pair *answered)
{
    const struct parsed *response = &answered->response;
    bool needs_no_body = response->body.length == 0 &&
                         (response->status >= 500 || response->status == 204 ||
                          response->status == 304 || has_field(response, "retryd-stop", nullptr) ||
                          text_equals(answered->request.method, TEXT("HEAD")));
    VECTOR_EACH(pair, &service->pairs) {
        bool has_its_body =
            pair->response_shape == SHAPE_WHOLE && has_same_body(&pair->response, response);
        if (pair->response_shape == SHAPE_INVALID ||
            (has_same_head(&answered->request, &pair->request) &&
             pair->response.status == response->status && (needs_no_body || has_its_body)))
            return true;
    }
    return service->has_surplus;
}

static void leg_free(struct leg *leg)
{
    VECTOR_EACH(pair, &leg->pairs) {
        buffer_free(&pair->request.body);
        buffer_free(&pair->response.body);
    }
    VECTOR_EACH(streams, &leg->streams)
        reference_free_streams(streams);
    VECTOR_FREE(&leg->pairs);
    VECTOR_FREE(&leg->streams);
}

static void judge(const struct script *script, const struct transcript *transcript)
{
    struct leg client = {}, service = {};
    if (speaks_http2(&transcript->client.sent))
        read_streams(&client, &transcript->client, true);
    else
        read_client(&client, &transcript->client);
    for (const struct tape *tape = transcript->service;
         tape < transcript->service + CONNECTIONS_MOST; tape++) {
        if (speaks_http2(&tape->received))
            read_streams(&service, tape, false);
        else
            read_service(&service, tape);
    }
    VECTOR_EACH(pair, &service.pairs)
        if (pair->request_shape == SHAPE_WHOLE)
            check_delivery(script, &client, &service, &pair->request);
    VECTOR_EACH(pair, &client.pairs) {
        if (pair->response_shape != SHAPE_WHOLE)
            continue;
        REQUIRE(reference_count(&pair->response, "retryd-attempts", nullptr) == 1);
        REQUIRE(is_own(&pair->response) || pair->was_ended || comes_from_its_reply(&service, pair));
    }
    leg_free(&client);
    leg_free(&service);
}

void fuzz(struct text input)
{
    static const size_t steps[] = {SIZE_MAX, 64, 19, 3};
    static const char *const protocols[] = {"http1", "http2", "auto", "http2"};
    unsigned options = take_byte(&input);
    unsigned more = take_byte(&input);
    struct script script = {.requests = take_part(&input),
                            .step = steps[options / 8 % 4],
                            .answers_early = options & ANSWERS_EARLY,
                            .leaves_early = options & LEAVES_EARLY,
                            .streams_bodies = options & STREAMS_BODIES,
                            .replaces_host = options & REPLACES_HOST,
                            .has_breaker = more & HAS_BREAKER,
                            .hedges = more & HEDGES,
                            .has_frames = more & HAS_FRAMES,
                            .is_patient = more & IS_PATIENT,
                            .protocol = protocols[more / 2 % 4]};
    script.replies = input;
    struct transcript transcript = {};
    stage_play(&script, &transcript);
    judge(&script, &transcript);
    transcript_free(&transcript);
}
