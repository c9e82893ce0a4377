#include "proxy/resume.h"

#include "base/memory.h"

/* A part may be shorter than was asked for. Its end is then one more cut. */
static void note_progress(struct resume *resume, size_t length)
{
    const struct source *part = resume->part;
    struct source *source = &resume->source;
    resume->owed.start += length;
    source->left = part->left;
    source->has_more = part->has_more;
    source->has_ended = resume->owed.start == resume->owed.end;
    if (!source->has_ended)
        source->fault = part->has_ended ? FAULT_INCOMPLETE : part->fault;
}

/* A part of unknown length may overrun its range, and a body that had all of its bytes would look
 * whole. So the last byte waits for the part's end. */
static struct text read_part(struct resume *resume, size_t most)
{
    struct piece piece = source_read(resume->part, most);
    uint64_t room = resume->part_end - resume->owed.start - resume->is_holding_last_byte;
    if (piece.data.length > room) {
        resume->source.fault = FAULT_MALFORMED;
        return TEXT("");
    }
    if (resume->is_holding_last_byte && piece.is_last) {
        piece.data = (struct text){&resume->last_byte, 1};
    } else if (!piece.is_last && room > 0 && piece.data.length == room) {
        resume->is_holding_last_byte = true;
        resume->last_byte = piece.data.at[--piece.data.length];
    }
    note_progress(resume, piece.data.length);
    return piece.data;
}

/* An empty piece tells the reader to wait, so it must not stand for a byte that was held back. */
static struct text read_body(struct source *source, size_t most)
{
    struct resume *resume = (struct resume *)source;
    bool was_holding = resume->is_holding_last_byte;
    struct text data = read_part(resume, most);
    bool has_only_held = data.length == 0 && resume->is_holding_last_byte && !was_holding;
    return has_only_held ? read_part(resume, most) : data;
}

static struct connection *raw(struct source *source)
{
    struct resume *resume = (struct resume *)source;
    bool is_exact = resume->part->left == resume->part_end - resume->owed.start;
    return is_exact ? source_raw(resume->part) : nullptr;
}

static void skip(struct source *source, size_t length)
{
    struct resume *resume = (struct resume *)source;
    resume->part->ops->skip(resume->part, length);
    note_progress(resume, length);
}

struct resume *resume_new(const struct response *response, uint64_t sent)
{
    struct resume *resume = must_zeroed(sizeof *resume);
    resume->first = *response;
    resume->first.head = (struct buffer){};
    buffer_add(&resume->first.head, buffer_text(&response->head));
    struct extent *owed = &resume->owed;
    if (!response->has_length || !extent_read(&resume->first, owed) ||
        sent >= owed->end - owed->start) {
        resume_free(resume);
        return nullptr;
    }
    resume->asked_at = owed->start;
    owed->start += sent;
    return resume;
}

void resume_free(struct resume *resume)
{
    if (resume == nullptr)
        return;
    buffer_free(&resume->first.head);
    buffer_free(&resume->request_fields);
    free(resume);
}

struct text resume_ask(struct resume *resume)
{
    resume->asked_at = resume->owed.start;
    resume->request_fields.length = 0;
    extent_write_request(&resume->owed, &resume->request_fields);
    return buffer_text(&resume->request_fields);
}

bool resume_accept(struct resume *resume, const struct response *response, struct source *body)
{
    static const struct source_ops ops = {read_body, raw, skip};
    struct extent part;
    if (response->status != 206 || !extent_read(response, &part) ||
        !extent_is_same_version(&part, &resume->owed) || part.start != resume->owed.start ||
        part.end > resume->owed.end)
        return false;
    resume->source = (struct source){.ops = &ops};
    resume->part = body;
    resume->part_end = part.end;
    resume->is_holding_last_byte = false;
    note_progress(resume, 0);
    return true;
}
