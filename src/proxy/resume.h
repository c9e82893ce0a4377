/* The rest of a download that the service cut: a source that gives exactly the bytes that the
 * client is still owed, from one 206 after another. */
#ifndef RETRYD_PROXY_RESUME_H
#define RETRYD_PROXY_RESUME_H

#include "http/extent.h"
#include "wire/body.h"

struct resume {
    struct source source;
    struct source *part; /* the body of the latest 206 */
    struct response first;
    struct extent owed; /* which borrows from `first` */
    uint64_t asked_at, part_end;
    struct buffer request_fields;
    bool is_holding_last_byte;
    char last_byte;
};

/* For a response of which the client has had `sent` bytes. nullptr if it cannot be resumed. */
struct resume *resume_new(const struct response *response, uint64_t sent);
void resume_free(struct resume *resume); /* takes nullptr */

/* Whether the client has had a byte since the last asking, or since the start. */
static inline bool resume_has_progressed(const struct resume *resume)
{
    return resume->owed.start > resume->asked_at;
}

/* The field lines that ask for what is owed now. */
struct text resume_ask(struct resume *resume);

/* False unless the response starts at the exact byte of the same version. */
[[nodiscard]] bool resume_accept(struct resume *resume, const struct response *response,
                                 struct source *body);

#endif
