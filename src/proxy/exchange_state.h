/* One request from its head to its report. Private to proxy/. */
#ifndef RETRYD_PROXY_EXCHANGE_STATE_H
#define RETRYD_PROXY_EXCHANGE_STATE_H

#include "proxy/relay.h"
#include "proxy/retry.h"
#include "proxy/target.h"

struct exchange {
    struct proxy *proxy;
    struct view *view; /* that it began with */
    struct target target;
    struct request_context context;
    enum : uint8_t {
        PHASE_RECEIVING,
        PHASE_RETRYING,
        PHASE_RELAYING,
        PHASE_RESUMING,
        PHASE_DONE
    } phase;
    instant began;
    size_t charged; /* for the head */
    struct retry retry;
    struct relay relay;

    /* What is reported. */
    int status, grpc_status;
    uint32_t resumes;
    enum fault fault;
    enum stop_reason stop;
    bool is_cut;
    bool is_delivered; /* the client has had it all, and may go; the service is still owed the body
                        */
};

static inline const struct settings *settings_of(const struct exchange *exchange)
{
    return exchange->view->routing->settings;
}

/* To the metrics and the access log. */
void exchange_report(const struct exchange *exchange);

#endif
