#ifndef RETRYD_CLI_VERSION_H
#define RETRYD_CLI_VERSION_H

/* The versions of retryd and of its libraries, on stdout. */
void version_print();

#endif
