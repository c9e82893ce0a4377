#include "sim/engine/fault.h"

#include <ctype.h>

#include "base/memory.h"
#include "base/vector.h"

static const char *const KIND_WORDS[FAULT_KIND_COUNT] = {"error",  "reset", "slow",     "stall",
                                                         "refuse", "crash", "blackhole"};

static constexpr int EVERY_KIND = (1 << FAULT_KIND_COUNT) - 1;

static const struct service_fault PLAIN = {.lasts = NEVER, .share = 1, .status = 503};

#define DETAIL(word, value_type, field, low, high)    \
    {.key = (word),                                   \
     .type = &(value_type),                           \
     .offset = offsetof(struct service_fault, field), \
     RANGE(low, high)}

/* The words that may follow a fault's kind, each before its value. */
static const struct detail {
    struct setting setting;
    int kinds; /* a bit for each that takes it */
} DETAILS[] = {
    {DETAIL("at", TYPE_DURATION, at, "0s", "24h"), EVERY_KIND},
    {DETAIL("for", TYPE_DURATION, lasts, "1ms", "24h"), EVERY_KIND},
    {DETAIL("endpoint", TYPE_COUNT, endpoint, "1", "256"), EVERY_KIND},
    {DETAIL("share", TYPE_PERCENT, share, "0%", "100%"),
     1 << FAULT_ERROR | 1 << FAULT_RESET | 1 << FAULT_SLOW},
    {DETAIL("status", TYPE_COUNT, status, "400", "599"), 1 << FAULT_ERROR},
    {DETAIL("retry_after", TYPE_DURATION, retry_after, "0s", "24h"), 1 << FAULT_ERROR},
    {DETAIL("latency", TYPE_DURATION, latency, "1ms", "24h"), 1 << FAULT_SLOW},
};

const char *fault_word(enum fault_kind kind)
{
    return KIND_WORDS[kind];
}

struct period faults_period(struct fault_list faults)
{
    struct period period = {NEVER, faults.count == 0 ? NEVER : 0};
    for (size_t i = 0; i < faults.count; i++) {
        period.from = least(period.from, faults.items[i].at);
        period.to = greatest(period.to, fault_end(&faults.items[i]));
    }
    return period;
}

struct fault_list faults_of_endpoint(struct fault_list faults, int endpoint)
{
    VECTOR(struct service_fault) own = {};
    for (size_t i = 0; i < faults.count; i++)
        if (faults.items[i].endpoint == 0 || faults.items[i].endpoint == endpoint)
            *VECTOR_ADD(&own) = faults.items[i];
    return (struct fault_list){own.items, own.count};
}

static struct text take_word(struct text *rest)
{
    size_t length = 0;
    while (length < rest->length && !isblank((unsigned char)rest->at[length]))
        length++;
    struct text word = text_first(*rest, length);
    *rest = text_trim(text_after(*rest, length));
    return word;
}

static const struct detail *detail_named(struct text word)
{
    for (size_t i = 0; i < COUNT_OF(DETAILS); i++)
        if (text_equals_any_case(word, text_of(DETAILS[i].setting.key)))
            return &DETAILS[i];
    return nullptr;
}

/* A value may be two words, as in "1500 ms". */
static struct text take_value(struct text *rest)
{
    struct text all = *rest;
    struct text first = take_word(rest);
    struct text ahead = *rest;
    if (first.length > 0 && isdigit((unsigned char)first.at[first.length - 1]) &&
        detail_named(take_word(&ahead)) == nullptr)
        *rest = ahead;
    return text_trim(text_first(all, all.length - rest->length));
}

static bool read_value(struct reading *reading, const struct setting *setting, struct text value,
                       struct service_fault *fault)
{
    if (value.length == 0)
        return reading_fails(reading, "'%s' needs a value after it", setting->key);
    struct reading inner = {.setting = setting, .arena = reading->arena};
    bool good = setting->type->read(&inner, value, (char *)fault + setting->offset) ||
                reading_fails(reading, "'%s %.*s': %.*s", setting->key, (int)value.length, value.at,
                              (int)inner.why.length, inner.why.data);
    buffer_free(&inner.why);
    return good;
}

static bool read_details(struct reading *reading, struct text rest, struct service_fault *fault)
{
    bool seen[COUNT_OF(DETAILS)] = {false};
    while (rest.length > 0) {
        struct text word = take_word(&rest);
        const struct detail *detail = detail_named(word);
        if (detail == nullptr)
            return reading_fails(reading,
                                 "expected at, for, endpoint, share, status, retry_after, latency, "
                                 "or a comma before the next fault, not '%.*s'",
                                 (int)word.length, word.at);
        if ((detail->kinds & 1 << fault->kind) == 0)
            return reading_fails(reading, "'%s' takes no '%s'", fault_word(fault->kind),
                                 detail->setting.key);
        if (seen[detail - DETAILS])
            return reading_fails(reading, "'%s' is given twice for one fault", detail->setting.key);
        seen[detail - DETAILS] = true;
        if (!read_value(reading, &detail->setting, take_value(&rest), fault))
            return false;
    }
    if (fault->kind == FAULT_SLOW && fault->latency == 0)
        return reading_fails(reading, "'slow' needs a latency, as in 'slow latency 500ms'");
    return true;
}

static bool read_fault(struct reading *reading, struct text rest, struct service_fault *fault)
{
    struct text word = take_word(&rest);
    *fault = PLAIN;
    for (; fault->kind < FAULT_KIND_COUNT; fault->kind++)
        if (text_equals_any_case(word, text_of(fault_word(fault->kind))))
            return read_details(reading, rest, fault);
    return reading_fails(
        reading,
        "a fault starts with error, reset, slow, stall, refuse, crash or blackhole, not '%.*s'",
        (int)word.length, word.at);
}

static bool read_faults(struct reading *reading, struct text rest, void *value)
{
    struct fault_list *faults = value;
    *faults = (struct fault_list){
        .items = arena_zeroed(reading->arena, FAULTS_MAX * sizeof *faults->items)};
    while (rest.length > 0) {
        struct text item = text_trim(text_split(&rest, ','));
        if (item.length == 0)
            continue;
        if (faults->count == FAULTS_MAX)
            return reading_fails(reading, "the limit is %d faults", FAULTS_MAX);
        if (!read_fault(reading, item, &faults->items[faults->count++]))
            return false;
    }
    return true;
}

static void print_fault(const struct service_fault *fault, struct buffer *out)
{
    buffer_add(out, text_of(fault_word(fault->kind)));
    for (size_t i = 0; i < COUNT_OF(DETAILS); i++) {
        const struct setting *setting = &DETAILS[i].setting;
        const char *value = (const char *)fault + setting->offset;
        if (memcmp(value, (const char *)&PLAIN + setting->offset, setting->type->size) == 0)
            continue;
        buffer_printf(out, " %s ", setting->key);
        setting->type->print(setting, value, out);
    }
}

static void print_faults(const struct setting *, const void *value, struct buffer *out)
{
    const struct fault_list *faults = value;
    for (size_t i = 0; i < faults->count; i++) {
        buffer_add(out, text_of(i > 0 ? ", " : ""));
        print_fault(&faults->items[i], out);
    }
}

const struct value_type TYPE_FAULTS = {sizeof(struct fault_list), read_faults, print_faults};
