#ifndef RETRYD_POLICY_REASONS_H
#define RETRYD_POLICY_REASONS_H

#include <stdint.h>

enum stop_reason : uint8_t {
    STOP_NONE,
#define REASON(constant, word) STOP_##constant,
#include "policy/reasons.def"
#undef REASON
    STOP_REASON_COUNT
};

static inline const char *stop_reason_word(enum stop_reason reason)
{
    static const char *const words[] = {
        "",
#define REASON(constant, word) word,
#include "policy/reasons.def"
#undef REASON
    };
    return words[reason];
}

#endif
