#include "proxy/pump.h"

static constexpr size_t SPLICE_LEAST = 16 * 1024; /* under this, copying is cheaper */

static size_t splice_some(const struct pump *pump, struct source *from, struct sink *to)
{
    bool is_large = from->left != LENGTH_UNKNOWN ? from->left >= SPLICE_LEAST : pump->is_bulk;
    if (!is_large || to->ops->raw == nullptr)
        return 0;
    struct connection *input = source_raw(from), *output = to->ops->raw(to);
    if (input == nullptr || output == nullptr || !connection_can_splice(input, output))
        return 0;
    size_t length = connection_splice(input, output, from->left);
    if (length > 0)
        from->ops->skip(from, length);
    return length;
}

bool pump_run(struct pump *pump, struct source *from, struct sink *to, struct loop *loop)
{
    for (int steps = 0; steps < STEPS_PER_TURN; steps++) {
        if (to->has_ended || from->fault != FAULT_NONE || !sink_state(to).is_flushed)
            return false;
        size_t length = splice_some(pump, from, to);
        if (length == 0) {
            struct piece piece = source_read(from, loop_step_size(loop));
            length = piece.data.length;
            if (length == 0 && !piece.is_last)
                return false;
            to->ops->write(to, piece);
        }
        pump->is_bulk = length >= SPLICE_LEAST;
        pump->moved += length;
    }
    return true;
}
