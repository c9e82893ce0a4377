/* SIGHUP, SIGTERM and SIGINT, until the loop can take them. Left to their defaults they would kill
 * the process or, if it is PID 1, be lost. The calls come in this order, on the main thread. */
#ifndef RETRYD_SERVER_EARLY_SIGNALS_H
#define RETRYD_SERVER_EARLY_SIGNALS_H

/* A reload is put off. A stop exits at once, since a file may block for good. */
void early_signals_begin(void);

/* Before clients can connect: they are owed an answer, so a stop is put off too. */
void early_signals_hold_stop(void);
bool early_signals_have_stop(void);

/* Hands what was put off to the handlers that are now in place. */
void early_signals_end(void);

#endif
