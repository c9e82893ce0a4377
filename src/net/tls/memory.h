#ifndef RETRYD_NET_TLS_MEMORY_H
#define RETRYD_NET_TLS_MEMORY_H

/* Before any other use of OpenSSL. It must never see an allocation fail: it would go on distrusting
 * a certificate that it once had no memory to read. */
void tls_memory_install(void);

#endif
