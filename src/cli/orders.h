/* The commands that tell a running process to do something. */
#ifndef RETRYD_CLI_ORDERS_H
#define RETRYD_CLI_ORDERS_H

int drain_main(int argc, char **argv);
int reload_main(int argc, char **argv);

#endif
