/* What goes wrong with a simulated service, and when: "refuse at 5s for 3.5s, error share 10%". */
#ifndef RETRYD_SIM_ENGINE_FAULT_H
#define RETRYD_SIM_ENGINE_FAULT_H

#include "base/clock.h"
#include "config/table.h"

constexpr int FAULTS_MAX = 64;

enum fault_kind {
    FAULT_ERROR,     /* answers with `status` */
    FAULT_RESET,     /* takes the request, then drops the connection */
    FAULT_SLOW,      /* takes `latency` */
    FAULT_STALL,     /* accepts, but does no work */
    FAULT_REFUSE,    /* the port is closed; what it has accepted is finished */
    FAULT_CRASH,     /* the port is closed; what it has accepted is cut */
    FAULT_BLACKHOLE, /* no packet passes */
    FAULT_KIND_COUNT
};

struct service_fault {
    enum fault_kind kind;
    instant at;
    duration lasts; /* NEVER: for good */
    double share;   /* of attempts */
    int status;
    int endpoint; /* from 1; 0: all of them */
    duration retry_after, latency;
};

struct fault_list {
    struct service_fault *items;
    size_t count;
};

struct period {
    instant from, to;
};

extern const struct value_type TYPE_FAULTS; /* struct fault_list */

const char *fault_word(enum fault_kind kind);

/* From the start of the first to the end of the last. Both are NEVER if there are none. */
struct period faults_period(struct fault_list faults);

/* A copy of those that reach an endpoint, numbered from 1. The caller frees its items. */
struct fault_list faults_of_endpoint(struct fault_list faults, int endpoint);

static inline instant fault_end(const struct service_fault *fault)
{
    return instant_after(fault->at, fault->lasts);
}

static inline bool fault_covers(const struct service_fault *fault, instant at)
{
    return at >= fault->at && at < fault_end(fault);
}

static inline bool fault_bars_connections(const struct service_fault *fault)
{
    return fault->kind == FAULT_REFUSE || fault->kind == FAULT_CRASH ||
           fault->kind == FAULT_BLACKHOLE;
}

#endif
