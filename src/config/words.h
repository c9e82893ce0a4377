/* Small questions about what a user typed. */
#ifndef RETRYD_CONFIG_WORDS_H
#define RETRYD_CONFIG_WORDS_H

#include "base/buffer.h"

#define QUOTES "\"'"

/* Whether `text` is one of `words`, which are separated by commas, in any case. */
bool is_among(struct text text, const char *words);

/* Whether `text` holds only ASCII letters, digits and bytes of `others`. */
bool is_made_of(struct text text, const char *others);

bool has_any_of(struct text text, const char *bytes);

/* Where the first of `bytes` stands in `text`; its length if none does. */
size_t length_before(struct text text, const char *bytes);

/* Takes `prefix`, in any case, off `text` if it is there. */
bool take_prefix(struct text *text, struct text prefix);

/* Without the quotes around it, if it has any, and trimmed. */
struct text unquoted(struct text text);

/* Adds the text with ? for each control character, so that it stays one line. */
void add_printable(struct buffer *out, struct text text);

void to_lower_case(char *string);
void to_upper_case(char *string);

/* For "%.*s": the start of a user's text, short enough for a message. */
#define SHOWN(text) shown_length(text), (text).at
int shown_length(struct text text);

/* Slips of the fingers that lie between the two, whatever their case. */
size_t typing_distance(struct text typed, struct text name);

constexpr int SLIPS_MAX = 2; /* up to this distance, a name looks misspelt */

#endif
