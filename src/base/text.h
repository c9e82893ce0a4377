#ifndef RETRYD_BASE_TEXT_H
#define RETRYD_BASE_TEXT_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <strings.h>

/* Bytes that someone else owns. Not terminated. */
struct text {
    const char *at;
    size_t length;
};

#define TEXT(literal) ((struct text){"" literal, sizeof(literal) - 1})

static inline struct text text_of(const char *string)
{
    return (struct text){string, strlen(string)};
}

static inline bool text_equals(struct text a, struct text b)
{
    return a.length == b.length && (a.length == 0 || memcmp(a.at, b.at, a.length) == 0);
}

static inline bool text_equals_any_case(struct text a, struct text b)
{
    return a.length == b.length && (a.length == 0 || strncasecmp(a.at, b.at, a.length) == 0);
}

static inline struct text text_first(struct text text, size_t most)
{
    return (struct text){text.at, text.length < most ? text.length : most};
}

static inline struct text text_after(struct text text, size_t skipped)
{
    return skipped == 0 ? text : (struct text){text.at + skipped, text.length - skipped};
}

/* Without spaces and tabs at either end. */
static inline struct text text_trim(struct text text)
{
    while (text.length > 0 && (text.at[0] == ' ' || text.at[0] == '\t'))
        text = text_after(text, 1);
    while (text.length > 0 && (text.at[text.length - 1] == ' ' || text.at[text.length - 1] == '\t'))
        text.length--;
    return text;
}

/* Takes what stands before the first `separator` off `rest`; all of it if there is none. */
static inline struct text text_split(struct text *rest, char separator)
{
    const char *found = rest->length > 0 ? memchr(rest->at, separator, rest->length) : nullptr;
    struct text first = *rest;
    if (found == nullptr) {
        *rest = text_after(*rest, rest->length);
        return first;
    }
    first.length = (size_t)(found - first.at);
    *rest = (struct text){found + 1, rest->length - first.length - 1};
    return first;
}

#endif
