/* One try at the service: it connects, sends the request, and reads until there is an outcome. */
#ifndef RETRYD_PROXY_ATTEMPT_H
#define RETRYD_PROXY_ATTEMPT_H

#include "http/request.h"
#include "http/response.h"
#include "proxy/lease.h"
#include "proxy/upload.h"

/* What every attempt of an exchange works from. */
struct errand {
    struct request request;
    struct upload upload;
    struct stream *client;
    struct text client_address;
    struct waker waker;
};

struct attempt {
    struct errand *errand;
    const struct destination *destination;
    struct upstream *upstream; /* nullptr once it is no longer needed */
    int number;
    instant began, deadline;

    enum { ATTEMPT_CONNECTING, ATTEMPT_ASKING, ATTEMPT_GATHERING, ATTEMPT_ENDED } state;
    enum fault fault; /* FAULT_NONE if it ended with a response */
    bool sent;        /* a byte of the request may have reached the service */
    bool heard;       /* a byte of a response came */
    bool held_is_sent, may_reuse;
    size_t held_sent, searched, interim_bytes;

    struct response response;
    struct pump pump;  /* the response's body */
    struct text start; /* of that body; it lies in the connection's input, until attempt_rest */
    bool is_kept;
    struct buffer kept;
    struct charge charge;
};

struct attempt *attempt_new(struct errand *errand, const struct destination *destination,
                            const struct step *step);

/* Sends and reads on. True when it has just ended: its response must then be relayed or kept
 * before attempt_rest. */
bool attempt_advance(struct attempt *attempt);
struct outcome attempt_result(const struct attempt *attempt);

/* Sends more of the request, which may go on while the response is relayed. */
void attempt_send(struct attempt *attempt);
bool attempt_has_sent_all(const struct attempt *attempt);

/* Reads on a failure's body for later relay. */
void attempt_keep(struct attempt *attempt);

/* Pools the connection if both messages ended cleanly, and closes it otherwise. */
void attempt_hang_up(struct attempt *attempt);

/* Both take nullptr. */
void attempt_rest(struct attempt *attempt);
void attempt_free(struct attempt *attempt);

#endif
