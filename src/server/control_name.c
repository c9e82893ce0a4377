#include "server/control_name.h"

#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fingerprint.h"
#include "base/memory.h"
#include "base/message.h"
#include "base/random.h"
#include "net/local_socket.h"

#define PREFIX "@retryd/"
#define KEY "%016" PRIx64 "/"
static constexpr size_t NAME_SIZE = 64;
static constexpr int OWN_USER = 4; /* outranks any likeness, which another user can imitate */

static uint64_t add_string(uint64_t key, const char *string)
{
    for (; string != nullptr && *string != '\0'; string++)
        key = fingerprint_add(key, (unsigned char)*string);
    return fingerprint_add(key, 0);
}

/* By its folder's identity: one path is different files in the containers of a pod, which share
 * their abstract names, and one file has many paths. */
static uint64_t add_path(uint64_t key, const char *path)
{
    if (path == nullptr || path[0] == '\0')
        return key;
    char *copy = must(strdup(path));
    struct stat folder = {};
    (void)stat(dirname(copy), &folder);
    free(copy);
    key = fingerprint_add(fingerprint_add(key, folder.st_dev), folder.st_ino);
    const char *slash = strrchr(path, '/');
    return add_string(key, slash != nullptr ? slash + 1 : path);
}

static uint64_t origin_key(const struct settings_sources *sources)
{
    const char *address = getenv("RETRYD_LISTEN_ADDRESS");
    for (size_t i = 0; i < sources->override_count; i++) {
        struct text value = text_of(sources->overrides[i]);
        if (text_equals_any_case(text_trim(text_split(&value, '=')), TEXT("listen.address")))
            address = value.at;
    }
    uint64_t key = add_path(FINGERPRINT_EMPTY,
                            sources->file != nullptr ? sources->file : getenv("RETRYD_CONFIG"));
    bool is_path = address != nullptr && strncmp(address, "unix:", strlen("unix:")) == 0;
    return is_path ? add_path(key, address + strlen("unix:")) : add_string(key, address);
}

struct control_keys control_keys_of(const struct settings_sources *sources,
                                    const struct settings *settings)
{
    struct control_keys keys = {.origin = origin_key(sources)};
    if (settings == nullptr)
        return keys;
    const struct address *address = &settings->listen.address;
    if (address->kind == ADDRESS_UNIX)
        keys.address = add_path(FINGERPRINT_EMPTY, address->host);
    else /* any number of processes can have port 0 */
        keys.address =
            add_string(address->port == 0 ? keys.origin : FINGERPRINT_EMPTY, address->text);
    return keys;
}

int control_listen(struct control_keys keys)
{
    char name[NAME_SIZE];
    snprintf(name, sizeof name, PREFIX KEY KEY "%016" PRIx64, keys.address, keys.origin,
             random_from_system().state);
    int fd = local_socket_listen(name, SOCK_SEQPACKET);
    if (fd < 0)
        message("cannot open the control socket: %s", strerror(errno));
    return fd;
}

struct search {
    struct control_keys keys;
    char name[NAME_SIZE]; /* of the best so far */
    int rank;
    bool is_tied, met_other_user;
};

/* 0 if it is some other process's. */
static int likeness(const char *name, struct control_keys keys)
{
    char *end = nullptr;
    bool has_address = strtoull(name + strlen(PREFIX), &end, 16) == keys.address;
    bool has_origin = *end == '/' && strtoull(end + 1, nullptr, 16) == keys.origin;
    return 2 * has_origin + has_address;
}

static bool may_command(int fd)
{
    return geteuid() == 0 || local_socket_user(fd) == geteuid();
}

static void consider(struct search *search, const char *name)
{
    int rank = likeness(name, search->keys);
    if (rank == 0 || strlen(name) >= NAME_SIZE || strcmp(name, search->name) == 0)
        return;
    int fd = local_socket_connect(name, SOCK_SEQPACKET);
    if (fd < 0)
        return;
    rank += local_socket_user(fd) == geteuid() ? OWN_USER : 0;
    if (!may_command(fd)) {
        search->met_other_user = true;
    } else if (rank >= search->rank) {
        search->is_tied = rank == search->rank;
        search->rank = rank;
        snprintf(search->name, sizeof search->name, "%s", name);
    }
    close(fd);
}

static bool search_sockets(struct search *search)
{
    FILE *sockets = fopen("/proc/net/unix", "re");
    if (sockets == nullptr) {
        message("cannot read /proc/net/unix: %s", strerror(errno));
        return false;
    }
    for (char line[512]; fgets(line, sizeof line, sockets) != nullptr;) {
        *strchrnul(line, '\n') = '\0';
        const char *name = strstr(line, " " PREFIX);
        if (name != nullptr)
            consider(search, name + 1);
    }
    fclose(sockets);
    return true;
}

int control_connect(struct control_keys keys)
{
    struct search search = {.keys = keys};
    if (!search_sockets(&search))
        return -1;
    bool is_found = search.rank > 0 && !search.is_tied;
    int fd = is_found ? local_socket_connect(search.name, SOCK_SEQPACKET) : -1;
    if (fd >= 0 && may_command(fd))
        return fd;
    if (fd >= 0)
        close(fd);
    if (search.is_tied)
        message("several processes have these options: run this as the user of the one that you "
                "mean, or give each its own listen.address");
    else if (search.met_other_user)
        message("the retryd with these options belongs to another user");
    else
        message("no retryd is running with these options");
    return -1;
}
