#include "base/message.h"

#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

static thread_local struct buffer *diverted;
static thread_local bool is_silent;

void message_divert(struct buffer *lines, bool also_to_stderr)
{
    diverted = lines;
    is_silent = !also_to_stderr;
}

void message(const char *format, ...)
{
    char line[1024] = "retryd: ";
    size_t start = strlen(line);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + start, sizeof line - start, format, arguments);
    va_end(arguments);
    message_as_is(text_of(line));
}

void message_as_is(struct text line)
{
    if (diverted != nullptr)
        buffer_printf(diverted, "%.*s\n", (int)line.length, line.at);
    struct pollfd output = {.fd = STDERR_FILENO, .events = POLLOUT};
    if (!is_silent && poll(&output, 1, 0) != 0)
        fprintf(stderr, "%.*s\n", (int)line.length, line.at);
}
