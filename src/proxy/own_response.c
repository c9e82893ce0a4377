#include "proxy/own_response.h"

#include "base/units.h"

static duration limit_behind(enum fault fault, const struct request *request,
                             const struct settings *settings, const struct bound_route *route)
{
    switch (fault) {
    case FAULT_DEADLINE:
        return route->plan.policy->retry.deadline;
    case FAULT_ATTEMPT_TIMEOUT:
        return route->plan.policy->retry.attempt_timeout;
    case FAULT_CLIENT_DEADLINE:
        return request->deadline;
    case FAULT_GRPC_TIMEOUT:
        return request_time_limit(request);
    case FAULT_CONNECT_TIMEOUT:
        return route->upstream->rules->connect_timeout;
    case FAULT_HEAD_TIMEOUT:
        return settings->limits.head_timeout;
    case FAULT_UPLOAD_STALLED:
    case FAULT_SERVICE_STALLED:
        return route->idle_timeout;
    default:
        return NEVER;
    }
}

static void write_cause(enum fault fault, duration limit, struct buffer *line)
{
    buffer_printf(line, "retryd: %s", fault_facts(fault)->line);
    if (limit != NEVER) {
        buffer_add(line, TEXT(" ("));
        units_print(QUANTITY_DURATION, limit, line);
        buffer_add(line, TEXT(")"));
    }
}

/* Frees both. */
static int send_whole(struct client_stream *client, struct response *response, struct buffer *body,
                      struct verdict verdict, struct closing closing)
{
    client->ops->respond(client, response, verdict, closing,
                         (struct piece){.data = buffer_text(body), .is_last = true});
    buffer_free(&response->head);
    buffer_free(body);
    return response->status;
}

static struct closing closing_after(enum fault fault)
{
    /* The request was sound, and its connection also carries those for other upstreams. */
    if (fault == FAULT_NO_ROUTE || fault == FAULT_UPSTREAM_FULL)
        return (struct closing){};
    /* After a 503, the client's next try can then reach another pod. */
    return (struct closing){.is_refusal = fault >= FAULT_FIRST_REFUSAL,
                            .moves_client = fault_facts(fault)->status == 503};
}

int own_response_send(struct client_stream *client, enum fault fault, struct verdict verdict,
                      const struct settings *settings, const struct bound_route *route)
{
    const struct fault_facts *facts = fault_facts(fault);
    struct buffer line = {};
    write_cause(fault, limit_behind(fault, &client->request, settings, route), &line);
    struct response response = {};
    if (client->request.grpc.is_call) {
        response_make(&response, 200, TEXT("application/grpc"), LENGTH_UNKNOWN);
        grpc_write_ending(grpc_code_for(facts->status), buffer_text(&line), &response.head);
        line.length = 0;
        if (verdict.forbids_retry)
            grpc_forbid_retry(&response.head, response.reason_length);
    } else {
        buffer_add(&line, TEXT("\n"));
        response_make(&response, facts->status, TEXT("text/plain; charset=utf-8"), line.length);
        if (verdict.forbids_retry)
            response_forbid_retry(&response);
    }
    buffer_printf(&response.head, "Proxy-Status: retryd; error=%s\r\n", facts->error_type);
    return send_whole(client, &response, &line, verdict, closing_after(fault));
}

/* Without the fields that hold credentials (RFC 9110, 9.3.8). */
static void reflect(const struct request *request, struct buffer *out)
{
    buffer_add(out, TEXT("TRACE "));
    buffer_add(out, request_part(request, request->target));
    buffer_add(out, TEXT(" HTTP/1.1\r\n"));
    struct text lines = request_field_lines(request);
    for (struct field field; field_next(&lines, &field);)
        if (field_kind_of(field.name) != FIELD_AUTHORIZATION &&
            !text_equals_any_case(field.name, TEXT("cookie")))
            field_write(out, field.name, field.value);
    buffer_add(out, TEXT("\r\n"));
}

int own_response_as_last_hop(struct client_stream *client)
{
    bool is_trace = request_is(&client->request, TEXT("TRACE"));
    struct buffer body = {};
    if (is_trace)
        reflect(&client->request, &body);
    struct response response = {};
    response_make(&response, 200, is_trace ? TEXT("message/http") : TEXT("text/plain"),
                  body.length);
    return send_whole(client, &response, &body, (struct verdict){.stop_reason = ""},
                      (struct closing){});
}
