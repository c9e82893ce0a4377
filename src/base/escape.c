#include "base/escape.h"

#include "base/hex.h"

static constexpr int REPLACEMENT_CHARACTER = 0xFFFD;
static constexpr int LAST_CHARACTER = 0x10FFFF;

struct character {
    uint32_t code;
    size_t length;
};

/* The first character of UTF-8 text that is not empty; a byte that begins none stands alone. */
static struct character first_character(struct text text)
{
    static const uint32_t least_code[] = {0, 0, 0x80, 0x800, 0x10000};
    const struct character invalid = {REPLACEMENT_CHARACTER, 1};
    const unsigned char *bytes = (const unsigned char *)text.at;
    if (bytes[0] < 0x80)
        return (struct character){bytes[0], 1};
    size_t length = 2 + (size_t)(bytes[0] >= 0xE0) + (size_t)(bytes[0] >= 0xF0);
    if (bytes[0] < 0xC0 || bytes[0] >= 0xF8 || length > text.length)
        return invalid;
    uint32_t code = bytes[0] & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return invalid;
        code = code << 6 | (bytes[i] & 0x3FU);
    }
    bool surrogate = code >= 0xD800 && code <= 0xDFFF;
    if (code < least_code[length] || code > LAST_CHARACTER || surrogate)
        return invalid;
    return (struct character){code, length};
}

static bool is_plain(unsigned char byte)
{
    return byte >= ' ' && byte < 0x7F && byte != '"' && byte != '\\';
}

static bool is_printable(uint32_t code)
{
    bool control = code < ' ' || (code >= 0x7F && code < 0xA0);
    return !control && code != 0x2028 && code != 0x2029 && code != REPLACEMENT_CHARACTER;
}

static void add_quoted(struct buffer *out, struct text text,
                       void (*add_unprintable)(struct buffer *out, uint32_t code))
{
    buffer_add(out, TEXT("\""));
    for (;;) {
        size_t plain = 0;
        while (plain < text.length && is_plain((unsigned char)text.at[plain]))
            plain++;
        buffer_add(out, text_first(text, plain));
        if (plain == text.length)
            break;
        text = text_after(text, plain);
        struct character character = first_character(text);
        if (character.code == '"' || character.code == '\\')
            buffer_add(out, TEXT("\\"));
        if (is_printable(character.code))
            buffer_add(out, text_first(text, character.length));
        else
            add_unprintable(out, character.code);
        text = text_after(text, character.length);
    }
    buffer_add(out, TEXT("\""));
}

static void add_json_escape(struct buffer *out, uint32_t code)
{
    char digits[] = {hex_digit(code >> 12), hex_digit(code >> 8), hex_digit(code >> 4),
                     hex_digit(code)};
    buffer_add(out, TEXT("\\u"));
    buffer_add(out, (struct text){digits, sizeof digits});
}

void escape_json(struct buffer *out, struct text text)
{
    add_quoted(out, text, add_json_escape);
}

static void add_replacement(struct buffer *out, uint32_t)
{
    buffer_add(out, TEXT("\xEF\xBF\xBD"));
}

void escape_label(struct buffer *out, struct text text)
{
    add_quoted(out, text, add_replacement);
}

static struct text html_for(const char *byte)
{
    switch (*byte) {
    case '&':
        return TEXT("&amp;");
    case '<':
        return TEXT("&lt;");
    case '>':
        return TEXT("&gt;");
    case '"':
        return TEXT("&quot;");
    case '\'':
        return TEXT("&#39;");
    default:
        return (struct text){byte, 1};
    }
}

void escape_html(struct buffer *out, struct text text)
{
    for (size_t i = 0; i < text.length; i++)
        buffer_add(out, html_for(&text.at[i]));
}

static bool is_among(char byte, struct text set)
{
    return memchr(set.at, byte, set.length) != nullptr;
}

/* Some spreadsheets trim a cell before they look at it. */
static bool looks_like_formula(struct text text)
{
    text = text_trim(text);
    return text.length > 0 && is_among(text.at[0], TEXT("=+-@\r\n"));
}

void escape_csv(struct buffer *out, struct text text)
{
    bool quoted = false;
    for (size_t i = 0; i < text.length; i++)
        quoted = quoted || is_among(text.at[i], TEXT(",;\t\"\r\n"));
    struct text quote = quoted ? TEXT("\"") : TEXT("");
    buffer_add(out, quote);
    if (looks_like_formula(text))
        buffer_add(out, TEXT("'"));
    for (size_t i = 0; i < text.length; i++)
        buffer_add(out, text.at[i] == '"' ? TEXT("\"\"") : (struct text){&text.at[i], 1});
    buffer_add(out, quote);
}
