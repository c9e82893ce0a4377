#include "base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>

#include "base/clock.h"

static constexpr int64_t KIB = 1024;
static constexpr double EXACT_MAX = 9e15; /* a double holds every whole number up to here */

struct unit {
    const char *name;
    int64_t parts;
    const char *other_names; /* separated by spaces */
};

/* Largest first. Those after the smallest part are only read, never printed. */
static const struct unit DURATIONS[] = {
    {"h", 3600 * SECOND, "hr hrs hour hours"},
    {"m", 60 * SECOND, "min mins minute minutes"},
    {"s", SECOND, "sec secs second seconds"},
    {"ms", MILLISECOND, "msec millisecond milliseconds"},
    {"us", 1, "\u00b5s \u03bcs usec microsecond microseconds"},
    {"d", 86400 * SECOND, "day days"},
    {},
};
static const struct unit SIZES[] = {
    {"GiB", KIB * 1024 * 1024, "Gi G"},
    {"MiB", KIB * 1024, "Mi M"},
    {"KiB", KIB, "Ki K"},
    {"B", 1, "byte bytes"},
    {"", 1, ""},
    {"GB", 1000000000, ""},
    {"MB", 1000000, ""},
    {"kB", 1000, ""},
    {},
};
static const struct unit ONES[] = {{"", 1, ""}, {}};
static const struct unit MILLIONTHS[] = {{"", MILLION, ""}, {}};
static const struct unit PERCENTS[] = {{"%", MILLION / 100, ""}, {}};

static const struct measure {
    const struct unit *units;
    const char *expected, *without_unit;
} MEASURES[] = {
    [QUANTITY_DURATION] = {DURATIONS, "expected a duration in us, ms, s, m or h, such as 1.5s",
                           "a duration needs a unit: us, ms, s, m or h"},
    [QUANTITY_SIZE] = {SIZES, "expected a size in B, KiB, MiB or GiB, such as 64KiB", nullptr},
    [QUANTITY_COUNT] = {ONES, "expected a whole number", nullptr},
    [QUANTITY_NUMBER] = {MILLIONTHS, "expected a number", nullptr},
    [QUANTITY_PERCENT] = {PERCENTS, "expected a percentage, such as 20%",
                          "a percentage needs its sign, as in 20%"},
};

static bool starts_with(struct text text, char first)
{
    return text.length > 0 && text.at[0] == first;
}

static bool starts_with_digit(struct text text)
{
    return text.length > 0 && isdigit((unsigned char)text.at[0]);
}

static bool take_number(struct text *rest, double *number)
{
    bool any = starts_with_digit(*rest);
    for (*number = 0; starts_with_digit(*rest); *rest = text_after(*rest, 1))
        *number = *number * 10 + (rest->at[0] - '0');
    if (!starts_with(*rest, '.'))
        return any;
    *rest = text_after(*rest, 1);
    any = starts_with_digit(*rest);
    for (double place = 1; starts_with_digit(*rest); *rest = text_after(*rest, 1)) {
        place *= 10;
        *number += (rest->at[0] - '0') / place;
    }
    return any;
}

static struct text take_unit_name(struct text *rest)
{
    size_t length = 0;
    while (length < rest->length && !isdigit((unsigned char)rest->at[length]))
        length++;
    struct text name = text_trim(text_first(*rest, length));
    *rest = text_after(*rest, length);
    return name;
}

static const struct unit *unit_named(const struct unit *unit, struct text name)
{
    for (; unit->name != nullptr; unit++) {
        if (text_equals_any_case(name, text_of(unit->name)))
            return unit;
        for (struct text others = text_of(unit->other_names); others.length > 0;)
            if (text_equals_any_case(name, text_split(&others, ' ')))
                return unit;
    }
    return nullptr;
}

/* Adds one number with its unit to `total`. */
static const char *take_term(const struct measure *measure, struct text *rest, double *total)
{
    double number = 0;
    if (!take_number(rest, &number))
        return measure->expected;
    if (starts_with(*rest, ',') && starts_with_digit(text_after(*rest, 1)))
        return "a comma in a number is ambiguous: write 1.5 or 1500";
    struct text name = take_unit_name(rest);
    const struct unit *unit = unit_named(measure->units, name);
    if (unit != nullptr)
        *total += number * (double)unit->parts;
    else if (name.length > 0 || rest->length > 0)
        return measure->expected;
    else if (number > 0 || measure->units == DURATIONS) /* 0% is 0 however it is meant */
        return measure->without_unit;
    return nullptr;
}

const char *units_read(enum quantity quantity, struct text text, int64_t *amount)
{
    const struct measure *measure = &MEASURES[quantity];
    int64_t sign = starts_with(text, '-') ? -1 : 1;
    if (starts_with(text, '-') || starts_with(text, '+'))
        text = text_after(text, 1);
    /* "1.000" is a thousand to some. */
    if (quantity == QUANTITY_COUNT && text.length > 0 &&
        memchr(text.at, '.', text.length) != nullptr)
        return measure->expected;
    double total = 0;
    const char *wrong = take_term(measure, &text, &total);
    while (wrong == nullptr && text.length > 0) /* as in 1m30s */
        wrong = measure->units == DURATIONS ? take_term(measure, &text, &total) : measure->expected;
    if (wrong == nullptr)
        *amount = sign * (total < EXACT_MAX ? llround(total) : INT64_MAX);
    return wrong;
}

static void print_fraction(int64_t remainder, int64_t parts, struct buffer *out)
{
    if (remainder > 0)
        buffer_add(out, TEXT("."));
    for (; remainder > 0; remainder = remainder * 10 % parts)
        buffer_printf(out, "%d", (int)(remainder * 10 / parts));
}

void units_print(enum quantity quantity, int64_t amount, struct buffer *out)
{
    const struct unit *unit = MEASURES[quantity].units;
    if (amount == 0 && unit[1].name != nullptr)
        unit = unit_named(unit, quantity == QUANTITY_DURATION ? TEXT("s") : TEXT("B"));
    while (amount % unit->parts != 0 && unit[1].name != nullptr)
        unit++;
    buffer_printf(out, "%s%" PRId64, amount < 0 ? "-" : "", imaxabs(amount) / unit->parts);
    print_fraction(imaxabs(amount) % unit->parts, unit->parts, out);
    buffer_add(out, text_of(unit->name));
}
