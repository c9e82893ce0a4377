#include "config/words.h"

#include <ctype.h>

#include "base/clock.h"

static constexpr int COMPARED_MAX = 64;
static constexpr int SHOWN_MAX = 100;

bool is_among(struct text text, const char *words)
{
    for (struct text rest = text_of(words); rest.length > 0;)
        if (text_equals_any_case(text, text_trim(text_split(&rest, ','))))
            return true;
    return false;
}

static bool is_one_of(char byte, const char *bytes)
{
    while (*bytes != '\0' && *bytes != byte)
        bytes++;
    return *bytes != '\0';
}

bool is_made_of(struct text text, const char *others)
{
    for (size_t i = 0; i < text.length; i++)
        if (!isalnum((unsigned char)text.at[i]) && !is_one_of(text.at[i], others))
            return false;
    return true;
}

bool has_any_of(struct text text, const char *bytes)
{
    return length_before(text, bytes) < text.length;
}

size_t length_before(struct text text, const char *bytes)
{
    size_t length = 0;
    while (length < text.length && !is_one_of(text.at[length], bytes))
        length++;
    return length;
}

bool take_prefix(struct text *text, struct text prefix)
{
    if (!text_equals_any_case(text_first(*text, prefix.length), prefix))
        return false;
    *text = text_after(*text, prefix.length);
    return true;
}

struct text unquoted(struct text text)
{
    text = text_trim(text);
    if (text.length < 2 || !is_one_of(text.at[0], QUOTES) || text.at[text.length - 1] != text.at[0])
        return text;
    return text_trim((struct text){text.at + 1, text.length - 2});
}

void add_printable(struct buffer *out, struct text text)
{
    size_t start = out->length;
    buffer_add(out, text);
    for (size_t i = start; i < out->length; i++)
        if (iscntrl((unsigned char)out->data[i]))
            out->data[i] = '?';
}

void to_lower_case(char *string)
{
    for (; *string != '\0'; string++)
        *string = (char)tolower((unsigned char)*string);
}

void to_upper_case(char *string)
{
    for (; *string != '\0'; string++)
        *string = (char)toupper((unsigned char)*string);
}

int shown_length(struct text text)
{
    size_t length = text_first(text, SHOWN_MAX).length;
    while (length > 0 && length < text.length && (text.at[length] & 0xc0) == 0x80)
        length--; /* not in the middle of a UTF-8 character */
    return (int)length;
}

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* A slip is a letter added, dropped or changed, or two neighbours swapped. */
size_t typing_distance(struct text typed, struct text name)
{
    struct text a = text_first(typed, COMPARED_MAX), b = text_first(name, COMPARED_MAX);
    unsigned char slips[COMPARED_MAX + 1][COMPARED_MAX + 1] = {{}};
    for (size_t i = 0; i <= COMPARED_MAX; i++)
        slips[i][0] = slips[0][i] = (unsigned char)i;
    for (size_t i = 1; i <= a.length; i++) {
        for (size_t j = 1; j <= b.length; j++) {
            int64_t best = slips[i - 1][j - 1] + (same_letter(a.at[i - 1], b.at[j - 1]) ? 0 : 1);
            best = least(best, least(slips[i - 1][j], slips[i][j - 1]) + 1);
            if (i > 1 && j > 1 && same_letter(a.at[i - 1], b.at[j - 2]) &&
                same_letter(a.at[i - 2], b.at[j - 1]))
                best = least(best, slips[i - 2][j - 2] + 1);
            slips[i][j] = (unsigned char)best;
        }
    }
    return slips[a.length][b.length];
}
