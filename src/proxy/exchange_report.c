#include "proxy/exchange_state.h"

void exchange_report(const struct exchange *exchange)
{
    const struct request *request = &exchange->context.client->request;
    const struct proxy *proxy = exchange->proxy;
    const struct upstream_state *upstream = exchange->target.route->upstream->state;
    struct request_record record = {.route = exchange->target.route->name,
                                    .upstream = upstream_log_name(upstream),
                                    .resumes = exchange->resumes,
                                    .status = exchange->status,
                                    .fault = exchange->fault,
                                    .stop = exchange->stop,
                                    .cut = exchange->is_cut,
                                    .protocol = exchange->context.client->protocol,
                                    .has_grpc_status = exchange->grpc_status != GRPC_NO_STATUS,
                                    .grpc_status = (uint8_t)exchange->grpc_status,
                                    .took = proxy->loop->now - exchange->began};
    const struct upstream_rules *rules = exchange->target.route->upstream->rules;
    moderation_note_request(&proxy->loop->moderation, record.took,
                            protocol_for(request, rules->protocol) == PROTOCOL_HTTP2);
    retry_describe(&exchange->retry, &record);
    metrics_count(exchange->target.route->metrics, (int)proxy->tickets.worker, &record);
    enum access_log_mode mode = settings_of(exchange)->log.access;
    if (mode == ACCESS_OFF || (mode == ACCESS_ERRORS && !access_log_is_notable(&record)))
        return;
    struct text path = request_path(request);
    record.method = request_part(request, request->method);
    record.path = text_split(&path, '#'); /* a fragment holds secrets as often as a query does */
    record.request_id = request_part(request, request->request_id);
    record.traceparent = request_part(request, request->traceparent);
    access_log_write(proxy->log, &record);
}
