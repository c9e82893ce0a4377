/* The whole path from client to service and back. Input: a byte of options, the client's bytes,
 * and a part for each of the service's replies. */
#include "reference.h"
#include "stage.h"
#include "target.h"

static constexpr int STREAMS_BODIES = 1;
static constexpr int REPLACES_HOST = 2;
static constexpr int ANSWERS_EARLY = 4;
static constexpr int LEAVES_EARLY = 32;

static bool is_same_request(const struct parsed *asked, const struct parsed *delivered)
{
    bool may_be_rewritten = asked->target.at[0] != '/';
    return text_equals(asked->method, delivered->method) &&
           (may_be_rewritten || text_equals(asked->target, delivered->target)) &&
           text_equals(buffer_text(&asked->body), buffer_text(&delivered->body));
}

static int count_alike(struct text requests, const struct parsed *wanted)
{
    int count = 0;
    for (bool is_whole = true; is_whole;) {
        struct parsed request = {};
        is_whole = reference_request(&requests, &request) == SHAPE_WHOLE;
        count += is_whole && is_same_request(&request, wanted);
        buffer_free(&request.body);
    }
    return count;
}

static bool may_be_repeated(const struct script *script, struct text method)
{
    /* With Retryd-Stop: unavailable, a service says that it did nothing. */
    return text_equals(method, TEXT("GET")) || text_equals(method, TEXT("HEAD")) ||
           text_equals(method, TEXT("PUT")) || contains(script->replies, TEXT("unavailable"));
}

/* Each request that arrives is one that the client sent, and an unsafe one arrives once. */
static void check_delivery(const struct script *script, const struct transcript *transcript,
                           const struct parsed *request)
{
    REQUIRE(reference_count(request, "host", nullptr) == 1);
    REQUIRE(reference_count(request, "retryd-attempt", nullptr) == 1);
    int asked = count_alike(script->requests, request);
    REQUIRE(asked > 0);
    if (may_be_repeated(script, request->method) || contains(script->requests, TEXT("://")))
        return;
    int delivered = 0;
    for (size_t i = 0; i < CONNECTIONS_MOST; i++)
        delivered += count_alike(buffer_text(&transcript->service[i]), request);
    REQUIRE(delivered <= asked);
}

static void check_service_side(const struct script *script, const struct transcript *transcript,
                               struct text received)
{
    for (bool goes_on = true; goes_on && received.length > 0;) {
        struct parsed request = {};
        enum shape shape = reference_request(&received, &request);
        REQUIRE(shape != SHAPE_INVALID);
        if (shape == SHAPE_WHOLE)
            check_delivery(script, transcript, &request);
        bool may_tunnel = reference_count(&request, "upgrade", nullptr) > 0 &&
                          contains(script->replies, TEXT("101"));
        goes_on = shape == SHAPE_WHOLE && !may_tunnel;
        buffer_free(&request.body);
    }
}

/* The body is that of a reply, unless llhttp took a reply that the reference does not. */
static bool comes_from_a_reply(struct text replies, const struct parsed *response)
{
    bool found = response->body.length == 0;
    while (!found && replies.length > 0) {
        struct text bytes = take_part(&replies);
        struct parsed reply = {};
        found = reference_response(&bytes, TEXT("GET"), &reply) == SHAPE_INVALID ||
                (reply.status == response->status &&
                 text_equals(buffer_text(&reply.body), buffer_text(&response->body)));
        buffer_free(&reply.body);
    }
    return found;
}

/* Returns whether the connection may carry more responses. */
static bool check_response(const struct script *script, struct text *received, struct text method)
{
    struct parsed response = {};
    enum shape shape = reference_response(received, method, &response);
    REQUIRE(shape != SHAPE_INVALID);
    bool is_own = reference_count(&response, "proxy-status", nullptr) > 0;
    if (shape == SHAPE_WHOLE) {
        REQUIRE(reference_count(&response, "retryd-attempts", nullptr) == 1);
        REQUIRE(is_own || comes_from_a_reply(script->replies, &response));
    }
    struct text connection = {};
    reference_count(&response, "connection", &connection);
    bool closes = text_equals(connection, TEXT("close"));
    /* A refusal can come before the method is known, so it may have a body even for a HEAD. */
    if (shape == SHAPE_WHOLE && closes && !is_own)
        REQUIRE(received->length == 0);
    buffer_free(&response.body);
    return shape == SHAPE_WHOLE && response.status != 101 && !closes;
}

/* The client gets well-formed responses, one for each request, and none after a bad request's. */
static void check_client_side(const struct script *script, struct text received)
{
    struct text requests = script->requests;
    for (bool goes_on = true; goes_on && received.length > 0;) {
        REQUIRE(requests.length > 0);
        struct parsed request = {};
        if (reference_request(&requests, &request) != SHAPE_WHOLE)
            requests.length = 0;
        goes_on = check_response(script, &received, request.method);
        buffer_free(&request.body);
    }
}

void fuzz(struct text input)
{
    static const size_t steps[] = {SIZE_MAX, 64, 19, 3};
    unsigned options = take_byte(&input);
    struct script script = {.requests = take_part(&input),
                            .step = steps[options / 8 % 4],
                            .answers_early = options & ANSWERS_EARLY,
                            .leaves_early = options & LEAVES_EARLY,
                            .streams_bodies = options & STREAMS_BODIES,
                            .replaces_host = options & REPLACES_HOST};
    script.replies = input;
    struct transcript transcript = {};
    stage_play(&script, &transcript);
    for (size_t i = 0; i < CONNECTIONS_MOST; i++)
        check_service_side(&script, &transcript, buffer_text(&transcript.service[i]));
    check_client_side(&script, buffer_text(&transcript.client));
    transcript_free(&transcript);
}
