#include "report/log_output.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

struct log_output log_output_open(int fd)
{
    struct stat status;
    /* The number of a closed descriptor will be some client's later. */
    if (fstat(fd, &status) != 0)
        return (struct log_output){.fd = -1};
    return (struct log_output){
        .fd = fd, .is_file = S_ISREG(status.st_mode), .is_pipe = S_ISFIFO(status.st_mode)};
}

void log_output_close(struct log_output *output)
{
    buffer_free(&output->unfinished);
}

/* Returns what an error left unwritten. */
static struct text write_all(int fd, struct text bytes)
{
    while (bytes.length > 0) {
        ssize_t written = write(fd, bytes.at, bytes.length);
        if (written > 0)
            bytes = text_after(bytes, (size_t)written);
        else if (written < 0 && errno == EAGAIN)
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (written == 0 || errno != EINTR)
            break;
    }
    return bytes;
}

static struct text first_line(struct text lines)
{
    struct text rest = lines;
    return text_first(lines, text_split(&rest, '\n').length + 1);
}

/* A pipe takes up to PIPE_BUF bytes in one piece, whoever else writes to it. */
static struct text next_piece(const struct log_output *output, struct text lines)
{
    if (output->is_file || lines.length <= PIPE_BUF)
        return lines;
    const char *last = memrchr(lines.at, '\n', PIPE_BUF);
    return last != nullptr ? text_first(lines, (size_t)(last - lines.at) + 1) : first_line(lines);
}

/* A longer line is sure to go in one piece only into an empty pipe. */
static void wait_until_empty(int pipe)
{
    int unread = 0;
    struct pollfd reader_gone = {.fd = pipe};
    for (int pause_ms = 1; ioctl(pipe, FIONREAD, &unread) == 0 && unread > 0;) {
        if (poll(&reader_gone, 1, pause_ms) > 0)
            return;
        pause_ms += pause_ms < 100 ? 1 : 0;
    }
}

static bool finish_line(struct log_output *output)
{
    struct text rest = write_all(output->fd, buffer_text(&output->unfinished));
    if (rest.length > 0)
        memmove(output->unfinished.data, rest.at, rest.length);
    output->unfinished.length = rest.length;
    return rest.length == 0;
}

uint64_t log_output_write(struct log_output *output, struct text *lines)
{
    struct text piece = next_piece(output, *lines);
    *lines = text_after(*lines, piece.length);
    if (output->is_pipe && piece.length > PIPE_BUF)
        wait_until_empty(output->fd);
    struct text rest = finish_line(output) ? write_all(output->fd, piece) : piece;
    if (rest.length > 0 && rest.length < piece.length && rest.at[-1] != '\n') {
        buffer_add(&output->unfinished, first_line(rest));
        rest = text_after(rest, output->unfinished.length);
    }
    uint64_t lost = 0;
    for (; rest.length > 0; lost++)
        text_split(&rest, '\n');
    return lost;
}
