/* Settings files. inih tells keys from values, but sees only the start of each line: it would cut a
 * long line in two, join an indented one to the last, shorten a heading, hide an empty section and
 * report only the first error. So lines, headings and the end of a value are found here. */
#include <errno.h>
#include <ini.h>
#include <stdio.h>
#include <sys/stat.h>

#include "config/loading.h"
#include "config/words.h"

static constexpr int FILE_MIB_MAX = 64;
static constexpr size_t READ_SIZE = 65536;

static constexpr size_t FILE_BYTES_MAX = (size_t)FILE_MIB_MAX << 20;
#define NO_BREAK_SPACE "\xc2\xa0"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct ini_reading {
    struct loading *loading;
    struct text rest, line;
    struct buffer clean; /* holds the line */
    struct origin origin;
    struct section section;
    const char *line_copy; /* inih's, until it has found a key there */
    bool abandoned;
};

static bool starts_comment(struct text text)
{
    return has_any_of(text_first(text, 1), ";#");
}

static bool is_blank_or_comment(struct text text)
{
    return text_trim(text).length == 0 || starts_comment(text_trim(text));
}

/* With any of the three line endings. */
static struct text take_line(struct text *rest)
{
    struct text line = text_first(*rest, length_before(*rest, "\r\n"));
    *rest = text_after(*rest, line.length);
    take_prefix(rest, TEXT("\r"));
    take_prefix(rest, TEXT("\n"));
    return line;
}

/* Text that is copied from a web page brings no-break spaces, and joined files bring a byte order
 * mark to any line. */
static struct text clean_line(struct text line, struct buffer *clean)
{
    const struct text space = TEXT(NO_BREAK_SPACE);
    clean->length = 0;
    take_prefix(&line, TEXT(BYTE_ORDER_MARK));
    for (const char *at; (at = memmem(line.at, line.length, space.at, space.length)) != nullptr;) {
        buffer_add(clean, text_first(line, (size_t)(at - line.at)));
        buffer_add(clean, TEXT(" "));
        line = text_after(line, (size_t)(at - line.at) + space.length);
    }
    buffer_add(clean, line);
    return text_trim(buffer_text(clean));
}

static bool next_line(struct ini_reading *reading)
{
    if (reading->rest.length == 0)
        return false;
    struct text line = take_line(&reading->rest);
    reading->origin.line++;
    bool has_nul = memchr(line.at, '\0', line.length) != nullptr;
    if (has_nul)
        loading_error(reading->loading, reading->origin,
                      "a NUL byte: this is UTF-16 or not text; save the file as UTF-8");
    reading->abandoned = has_nul || reading->loading->errors > ERRORS_MAX;
    reading->line = clean_line(line, &reading->clean);
    return !reading->abandoned;
}

static void read_heading(struct ini_reading *reading, struct text line)
{
    bool closed = has_any_of(line, "]");
    struct text heading = text_split(&line, ']');
    if (closed && is_blank_or_comment(line)) {
        reading->section = loading_section(reading->loading, heading, reading->origin);
        return;
    }
    reading->section.kind = SECTION_WRONG;
    loading_error(reading->loading, reading->origin,
                  "expected [section] alone on its line, not \"%.*s\"", SHOWN(reading->line));
}

static char *give_line(char *copy, int size, void *context)
{
    struct ini_reading *reading = context;
    if (reading->line_copy != nullptr)
        loading_error(reading->loading, reading->origin,
                      "expected key = value, [section] or a comment, not \"%.*s\"",
                      SHOWN(reading->line));
    reading->line_copy = nullptr;
    while (next_line(reading)) {
        struct text line = reading->line;
        if (take_prefix(&line, TEXT("["))) {
            read_heading(reading, line);
        } else if (!is_blank_or_comment(line)) {
            /* One that fills the buffer would be taken for an unfinished line. */
            snprintf(copy, (size_t)size - 2, "%.*s", (int)line.length, line.at);
            reading->line_copy = copy;
            return copy;
        }
    }
    return nullptr;
}

/* Where the value that starts at `start` ends: at its closing quote, or before a comment. 0 if a
 * quote is not closed. */
static size_t value_end(struct text line, size_t start)
{
    bool quoted = has_any_of(text_first(text_after(line, start), 1), QUOTES);
    for (size_t end = start; end < line.length; end++) {
        struct text rest = text_after(line, end);
        if (!quoted && starts_comment(rest) && has_any_of((struct text){rest.at - 1, 1}, " \t"))
            return end;
        if (quoted && end > start && rest.at[0] == line.at[start] &&
            is_blank_or_comment(text_after(rest, 1)))
            return end + 1;
    }
    return quoted ? 0 : line.length;
}

static int take_pair(void *context, const char *, const char *key, const char *value)
{
    struct ini_reading *reading = context;
    struct text line = reading->line;
    size_t start =
        (size_t)(text_trim(text_after(line, (size_t)(value - reading->line_copy))).at - line.at);
    size_t end = value_end(line, start);
    reading->line_copy = nullptr;
    if (end == 0)
        loading_error(reading->loading, reading->origin,
                      "the value of %s starts with a quote but does not end with it", key);
    else
        loading_assign(reading->loading, reading->section, text_of(key),
                       unquoted(text_after(text_first(line, end), start)), reading->origin);
    return 1;
}

/* Returns 0 or an error number. A NUL ends it early, since its line will end the reading. */
static int read_stream(FILE *stream, struct buffer *content)
{
    struct stat facts;
    if (fstat(fileno(stream), &facts) == 0 && facts.st_size > (off_t)FILE_BYTES_MAX)
        return EFBIG;
    for (;;) {
        buffer_reserve(content, READ_SIZE);
        char *piece = content->data + content->length;
        size_t count = fread(piece, 1, READ_SIZE, stream);
        content->length += count;
        if (content->length > FILE_BYTES_MAX)
            return EFBIG;
        if (count < READ_SIZE || memchr(piece, '\0', count) != nullptr)
            return ferror(stream) ? errno : 0;
    }
}

static int read_content(const char *file, struct buffer *content)
{
    FILE *stream = fopen(file, "re");
    if (stream == nullptr)
        return errno;
    int error = read_stream(stream, content);
    fclose(stream);
    return error;
}

bool loading_read_file(struct loading *loading, enum source source, const char *file,
                       const char *text)
{
    struct buffer content = {};
    int error = text != nullptr ? 0 : read_content(file, &content);
    struct ini_reading reading = {.loading = loading,
                                  .rest = text != nullptr ? text_of(text) : buffer_text(&content),
                                  .origin = {.source = (uint8_t)source},
                                  .abandoned = error != 0};
    if (error == EFBIG)
        loading_error(loading, reading.origin, "the file is larger than %d MiB", FILE_MIB_MAX);
    else if (error != 0)
        loading_error(loading, reading.origin, "cannot read it: %s", strerror(error));
    else
        ini_parse_stream(give_line, &reading, take_pair, &reading);
    buffer_free(&reading.clean);
    buffer_free(&content);
    return !reading.abandoned;
}
