#include "base/quota.h"

#include "base/clock.h"

static constexpr int64_t SLACK = 8 * 1024 * 1024;

static int64_t ceiling_for(enum quota_use use, int64_t limit)
{
    switch (use) {
    case QUOTA_AHEAD:
        return limit / 2;
    case QUOTA_BULK:
        return limit - limit / 8;
    case QUOTA_SMALL:
        return limit - limit / 16;
    case QUOTA_HEAD:
        return greatest(limit, SLACK);
    case QUOTA_TRANSIT:
        return limit + SLACK;
    default:
        return NEVER;
    }
}

bool quota_has_room(const struct quota_share *share, enum quota_use use, uint64_t bytes)
{
    int64_t used = share->quota->used + share->used - share->published;
    int64_t room = ceiling_for(use, share->quota->limit) - used;
    return room >= 0 && bytes <= (uint64_t)room;
}
