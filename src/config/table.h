/* A table of settings: what its rows say, and the types that their values can have. */
#ifndef RETRYD_CONFIG_TABLE_H
#define RETRYD_CONFIG_TABLE_H

#include "base/arena.h"
#include "base/buffer.h"

struct setting;

/* One value on its way from text to its type. */
struct reading {
    const struct setting *setting;
    struct arena *arena; /* for whatever the value points to; freed with the settings */
    struct buffer why;
};

struct value_type {
    size_t size;
    /* `text` is trimmed and unquoted. On failure, it returns reading_fails(...). */
    bool (*read)(struct reading *reading, struct text text, void *value);
    /* The one spelling of this value, which reads back as the same. */
    void (*print)(const struct setting *setting, const void *value, struct buffer *out);
};

/* Says what is wrong with the value, and returns false. The place and the key are added later. */
[[gnu::format(printf, 2, 3)]] bool reading_fails(struct reading *reading, const char *format, ...);

enum setting_flag { WHOLE_PROCESS = 0, PER_ROUTE = 1, NEEDS_RESTART = 2, PER_UPSTREAM = 3 };

struct setting {
    const char *section, *key;
    const struct value_type *type;
    size_t offset; /* of its value, in the structure that the table fills */
    const char *preset;
    const char *least, *most; /* for numbers of any kind, written like a value */
    const char *words;        /* a choice's, or the one word that may stand for a number */
    enum setting_flag flag;
    const char *help;
};

/* What a row may say of its values. */
#define RANGE(low, high) .least = (low), .most = (high)
#define RANGE_OR(word, low, high) .words = (word), RANGE(low, high)
#define WORDS(list) .words = (list) /* "full, equal, none", in the order of the enum */
#define ANY .words = nullptr

struct table {
    const struct setting *rows; /* those of one section stand together */
    size_t count;
};

/* Each with the C type that it fills, and what the word of RANGE_OR becomes. */
extern const struct value_type TYPE_DURATION; /* duration; NEVER */
extern const struct value_type TYPE_COUNT;    /* int; 0 */
extern const struct value_type TYPE_SIZE;     /* size_t, in bytes; SIZE_MAX */
extern const struct value_type TYPE_NUMBER;   /* double; -1 */
extern const struct value_type TYPE_PERCENT;  /* double, 0.2 for 20%; -1 */
extern const struct value_type TYPE_SWITCH;   /* bool */
extern const struct value_type TYPE_CHOICE;   /* an enum */
extern const struct value_type TYPE_STRING;   /* char *, never nullptr */

#endif
