/* What all workers share for the life of the process. */
#ifndef RETRYD_SERVER_SHARED_H
#define RETRYD_SERVER_SHARED_H

#include "base/quota.h"
#include "proxy/upstream_state.h"
#include "report/access_log.h"
#include "report/metrics.h"
#include "wire/client.h"

struct shared {
    struct upstream_states upstreams;
    struct metrics *metrics;
    struct access_log *log;
    struct quota quota;
    struct inbox **inboxes; /* by worker */
    int worker_count;
    bool has_inherited_socket;
    struct client_counts clients; /* those within max_connections */
    _Atomic size_t sessions;      /* those being refused too */
    _Atomic size_t listeners;     /* that still accept */
    _Atomic size_t moving_off;    /* workers that may still have idle clients */
    _Atomic size_t standing_in;   /* workers that still have clients from before the signal */
    _Atomic size_t cut;           /* requests that a drain did not wait for */
    _Atomic uint64_t accept_pauses;
};

#endif
