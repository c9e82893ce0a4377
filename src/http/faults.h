#ifndef RETRYD_HTTP_FAULTS_H
#define RETRYD_HTTP_FAULTS_H

#include <stdint.h>

enum fault : uint8_t {
    FAULT_NONE,
#define FAULT(constant, word, status, error_type, line) FAULT_##constant,
#include "http/faults.def"
#undef FAULT
    FAULT_COUNT
};

constexpr enum fault FAULT_FIRST_REFUSAL = FAULT_BAD_REQUEST_LINE;

struct fault_facts {
    const char *word;
    int status;
    const char *error_type, *line;
};

static inline const struct fault_facts *fault_facts(enum fault fault)
{
    static const struct fault_facts facts[] = {
        {"", 0, "", ""},
#define FAULT(constant, word, status, error_type, line) {word, status, error_type, line},
#include "http/faults.def"
#undef FAULT
    };
    return &facts[fault];
}

#endif
