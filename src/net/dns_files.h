/* What /etc/hosts and /etc/resolv.conf say about a name. evdns reads both too, but offers hosts
 * only without TTLs, and searches for A and AAAA apart, which can mix the addresses of two hosts.
 */
#ifndef RETRYD_NET_DNS_FILES_H
#define RETRYD_NET_DNS_FILES_H

#include <stddef.h>

#include "base/address.h"

#define RESOLV_CONF "/etc/resolv.conf"

constexpr int SEARCH_DOMAINS_MAX = 32;

/* The full names that a host name may stand for, in the order in which to ask for them. */
struct search_list {
    char names[SEARCH_DOMAINS_MAX + 1][HOST_SIZE];
    size_t count;
};

void search_list_read(struct search_list *list, const char *host);

/* Calls `found` with the address, as text, of each line that names the host. */
void hosts_file_find(const char *host, void (*found)(void *owner, const char *ip), void *owner);

#endif
