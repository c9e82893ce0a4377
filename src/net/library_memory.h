/* The allocators of libevent and OpenSSL.
 *
 * Neither may see an allocation fail: evhttp would free connections that retryd still uses, and
 * OpenSSL would go on distrusting a certificate that it once had no memory to read. evhttp also
 * allocates four times for each field of a request, which a small arena makes nearly free. */
#ifndef RETRYD_NET_LIBRARY_MEMORY_H
#define RETRYD_NET_LIBRARY_MEMORY_H

/* Before any other use of either library. */
void library_memory_install();

/* While true, libevent allocates from this thread's arena. The arena starts over only once all of
 * it is free, so an allocation that lasts after all costs speed, not safety. */
void library_memory_expect_brief(bool brief);

#endif
