#include "policy/kinds.h"

static constexpr size_t PATH_READ = 128;
static constexpr int SEGMENTS_READ = 4;
static constexpr size_t LONGEST_WORD = 24;
static constexpr size_t LONGEST_VERSION = 3; /* such as v2 */
static constexpr uint32_t FNV_BASIS = 2166136261;
static constexpr uint32_t FNV_PRIME = 16777619;

/* A strike is a failure that follows another kind's success. The kind's own success clears them. */
static constexpr uint32_t STRIKES_WHEN_BROKEN = 3;

static bool is_id(struct text segment, bool has_digit)
{
    bool is_version = has_digit && segment.length <= LONGEST_VERSION && segment.at[0] == 'v';
    return segment.length > LONGEST_WORD || (has_digit && !is_version);
}

uint32_t request_kind(struct text path)
{
    struct text head = text_first(path, PATH_READ);
    struct text rest = text_split(&head, '?');
    uint32_t kind = FNV_BASIS;
    /* The path's first slash ends an empty segment. */
    for (int taken = 0; taken <= SEGMENTS_READ && rest.length > 0; taken++) {
        struct text segment = text_split(&rest, '/');
        uint32_t with_segment = kind;
        bool has_digit = false;
        for (size_t i = 0; i < segment.length; i++) {
            with_segment = (with_segment ^ (unsigned char)segment.at[i]) * FNV_PRIME;
            has_digit |= segment.at[i] >= '0' && segment.at[i] <= '9';
        }
        kind = ((is_id(segment, has_digit) ? kind : with_segment) ^ '/') * FNV_PRIME;
    }
    return kind;
}

static uint32_t tag_of(uint32_t kind)
{
    return kind - kind % KIND_SLOTS;
}

static uint32_t strikes_of(const struct kinds *kinds, uint32_t kind)
{
    uint32_t slot = kinds->slots[kind % KIND_SLOTS];
    return tag_of(slot) == tag_of(kind) ? slot % KIND_SLOTS : 0;
}

/* While all is well this only reads, so threads do not fight over the memory. */
void kinds_note_success(struct kinds *kinds, uint32_t kind)
{
    if (strikes_of(kinds, kind) != 0)
        kinds->slots[kind % KIND_SLOTS] = 0;
    if (!kinds->last_succeeded)
        kinds->last_succeeded = true;
}

void kinds_note_failure(struct kinds *kinds, uint32_t kind)
{
    if (!kinds->last_succeeded)
        return;
    kinds->last_succeeded = false;
    uint32_t strikes = strikes_of(kinds, kind);
    if (strikes < STRIKES_WHEN_BROKEN)
        kinds->slots[kind % KIND_SLOTS] = tag_of(kind) + strikes + 1;
}

bool kinds_is_broken(const struct kinds *kinds, uint32_t kind)
{
    return strikes_of(kinds, kind) == STRIKES_WHEN_BROKEN;
}
