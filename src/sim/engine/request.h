/* A simulated request: it does what policy/call says, as the proxy does with a real one. */
#ifndef RETRYD_SIM_ENGINE_REQUEST_H
#define RETRYD_SIM_ENGINE_REQUEST_H

#include "sim/engine/trial.h"

void request_begin(struct trial *trial, struct sidecar *sidecar, bool post);

/* Its timer has come, or the gate has woken it. */
void request_advance(struct trial *trial, struct sim_request *request);

struct sim_request *request_with_ticket(const struct request_pool *pool, uint64_t ticket);

/* Ends the calls of those that are still open, before their gates are freed. */
void requests_end(struct trial *trial);
void requests_free(struct request_pool *pool);

#endif
