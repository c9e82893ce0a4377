/* The service's end of a connection has no inode until accept gives it one. */
#include "net/accept_queue.h"

#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/tcp.h>
#include <sys/stat.h>
#include <unistd.h>

#include "net/socket_address.h"

struct question {
    struct nlmsghdr header;
    union {
        struct inet_diag_req_v2 tcp;
        struct unix_diag_req local;
    };
};

struct answer {
    struct nlmsghdr header;
    union {
        struct inet_diag_msg tcp;
        struct {
            struct unix_diag_msg socket;
            alignas(struct rtattr) char attributes[256];
        } local;
    };
};

void accept_probe_open(struct accept_probe *probe)
{
    probe->fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
}

void accept_probe_close(struct accept_probe *probe)
{
    if (probe->fd >= 0)
        close(probe->fd);
    probe->fd = -1;
}

/* The kernel has queued its one answer by the time that send returns. */
static bool ask_kernel(const struct accept_probe *probe, struct question *question,
                       struct answer *answer)
{
    question->header = (struct nlmsghdr){.nlmsg_len = sizeof *question,
                                         .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                                         .nlmsg_flags = NLM_F_REQUEST};
    if (send(probe->fd, question, sizeof *question, 0) < 0)
        return false;
    ssize_t length = recv(probe->fd, answer, sizeof *answer, 0);
    return length > 0 && length == answer->header.nlmsg_len &&
           answer->header.nlmsg_type == SOCK_DIAG_BY_FAMILY;
}

static void describe_end(const struct socket_address *end, __be32 ip[4], __be16 *port)
{
    if (end->any.sa_family == AF_INET) {
        ip[0] = end->v4.sin_addr.s_addr;
        *port = end->v4.sin_port;
    } else {
        memcpy(ip, &end->v6.sin6_addr, sizeof end->v6.sin6_addr);
        *port = end->v6.sin6_port;
    }
}

static enum acceptance acceptance_of(const struct inet_diag_msg *peer)
{
    switch (peer->idiag_state) {
    case TCP_ESTABLISHED:
    case TCP_CLOSE_WAIT:
        return peer->idiag_inode != 0 ? ACCEPTANCE_ACCEPTED : ACCEPTANCE_QUEUED;
    case TCP_FIN_WAIT1: /* closing takes the inode away again, but only an owner can close */
    case TCP_FIN_WAIT2:
        return ACCEPTANCE_ACCEPTED;
    default: /* a listener too, which the kernel offers when it has no such connection */
        return ACCEPTANCE_UNKNOWN;
    }
}

static enum acceptance ask_tcp(const struct accept_probe *probe, int fd,
                               const struct socket_address *peer)
{
    struct socket_address own = {.length = sizeof own.local};
    if (getsockname(fd, &own.any, &own.length) != 0)
        return ACCEPTANCE_UNKNOWN;
    struct question question = {
        .tcp = {.sdiag_family = (uint8_t)peer->any.sa_family,
                .sdiag_protocol = IPPROTO_TCP,
                .id = {.idiag_if = peer->any.sa_family == AF_INET6 ? peer->v6.sin6_scope_id : 0,
                       .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}}};
    describe_end(peer, question.tcp.id.idiag_src, &question.tcp.id.idiag_sport);
    describe_end(&own, question.tcp.id.idiag_dst, &question.tcp.id.idiag_dport);
    struct answer answer;
    return ask_kernel(probe, &question, &answer) ? acceptance_of(&answer.tcp) : ACCEPTANCE_UNKNOWN;
}

/* Asks about our own end, which names its peer's inode. A peer that has closed has none either. */
static enum acceptance ask_unix(const struct accept_probe *probe, int fd)
{
    struct stat own;
    if (fstat(fd, &own) != 0)
        return ACCEPTANCE_UNKNOWN;
    struct question question = {
        .local = {.sdiag_family = AF_UNIX,
                  .udiag_ino = (uint32_t)own.st_ino,
                  .udiag_show = UDIAG_SHOW_PEER,
                  .udiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}};
    struct answer answer;
    if (!ask_kernel(probe, &question, &answer))
        return ACCEPTANCE_UNKNOWN;
    enum acceptance found = ACCEPTANCE_UNKNOWN;
    bool is_shut = false;
    int left = (int)(answer.header.nlmsg_len - offsetof(struct answer, local.attributes));
    for (auto each = (struct rtattr *)answer.local.attributes; RTA_OK(each, left);
         each = RTA_NEXT(each, left)) {
        if (each->rta_type == UNIX_DIAG_PEER)
            found = *(uint32_t *)RTA_DATA(each) != 0 ? ACCEPTANCE_ACCEPTED : ACCEPTANCE_QUEUED;
        else if (each->rta_type == UNIX_DIAG_SHUTDOWN)
            is_shut = *(uint8_t *)RTA_DATA(each) != 0;
    }
    return found == ACCEPTANCE_QUEUED && is_shut ? ACCEPTANCE_UNKNOWN : found;
}

enum acceptance accept_probe_ask(struct accept_probe *probe, int connected_fd)
{
    struct socket_address peer = {.length = sizeof peer.local};
    if (probe->fd < 0 || getpeername(connected_fd, &peer.any, &peer.length) != 0)
        return ACCEPTANCE_UNKNOWN;
    return peer.any.sa_family == AF_UNIX ? ask_unix(probe, connected_fd)
                                         : ask_tcp(probe, connected_fd, &peer);
}
