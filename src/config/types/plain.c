/* Numbers, keywords and strings. */
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/units.h"
#include "config/types/types.h"
#include "config/words.h"

static constexpr size_t WHY_SIZE = 512;

bool reading_fails(struct reading *reading, const char *format, ...)
{
    char why[WHY_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why, sizeof why, format, arguments);
    va_end(arguments);
    buffer_add(&reading->why, text_of(why));
    return false;
}

bool is_word_of(const struct setting *setting, struct text text)
{
    return setting->words != nullptr && is_among(text, setting->words);
}

static bool is_in_range(const struct setting *setting, enum quantity quantity, int64_t amount)
{
    int64_t low = 0, high = 0;
    units_read(quantity, text_of(setting->least), &low);
    units_read(quantity, text_of(setting->most), &high);
    return low <= amount && amount <= high;
}

/* Leaves `amount` alone if the text is the setting's word. */
static bool read_amount(struct reading *reading, enum quantity quantity, struct text text,
                        int64_t *amount)
{
    const struct setting *setting = reading->setting;
    if (is_word_of(setting, text))
        return true;
    const char *wrong = units_read(quantity, text, amount);
    if (wrong != nullptr)
        reading_fails(reading, "%s", wrong);
    else if (!is_in_range(setting, quantity, *amount))
        reading_fails(reading, "out of range: it must be from %s to %s", setting->least,
                      setting->most);
    else
        return true;
    return setting->words != nullptr && reading_fails(reading, "; or write %s", setting->words);
}

static void print_amount(const struct setting *setting, enum quantity quantity, int64_t amount,
                         bool is_word, struct buffer *out)
{
    if (is_word && setting->words != nullptr)
        buffer_add(out, text_of(setting->words));
    else
        units_print(quantity, amount, out);
}

static bool read_duration(struct reading *reading, struct text text, void *value)
{
    *(duration *)value = NEVER;
    return read_amount(reading, QUANTITY_DURATION, text, value);
}

static void print_duration(const struct setting *setting, const void *value, struct buffer *out)
{
    duration amount = *(const duration *)value;
    print_amount(setting, QUANTITY_DURATION, amount, amount == NEVER, out);
}

static bool read_count(struct reading *reading, struct text text, void *value)
{
    int64_t amount = 0;
    if (!read_amount(reading, QUANTITY_COUNT, text, &amount))
        return false;
    *(int *)value = (int)amount;
    return true;
}

static void print_count(const struct setting *setting, const void *value, struct buffer *out)
{
    int amount = *(const int *)value;
    print_amount(setting, QUANTITY_COUNT, amount, amount == 0, out);
}

static bool read_size(struct reading *reading, struct text text, void *value)
{
    int64_t amount = -1;
    if (!read_amount(reading, QUANTITY_SIZE, text, &amount))
        return false;
    *(size_t *)value = (size_t)least(amount, PTRDIFF_MAX);
    return true;
}

static void print_size(const struct setting *setting, const void *value, struct buffer *out)
{
    size_t amount = *(const size_t *)value;
    print_amount(setting, QUANTITY_SIZE, (int64_t)amount, amount == SIZE_MAX, out);
}

static enum quantity fraction_of(const struct setting *setting)
{
    return setting->type == &TYPE_PERCENT ? QUANTITY_PERCENT : QUANTITY_NUMBER;
}

static bool read_fraction(struct reading *reading, struct text text, void *value)
{
    int64_t millionths = -MILLION;
    if (!read_amount(reading, fraction_of(reading->setting), text, &millionths))
        return false;
    *(double *)value = (double)millionths / MILLION;
    return true;
}

static void print_fraction(const struct setting *setting, const void *value, struct buffer *out)
{
    int64_t millionths = llround(*(const double *)value * MILLION);
    print_amount(setting, fraction_of(setting), millionths, millionths < 0, out);
}

static struct text keyword(struct text text)
{
    if (is_among(text, "true, yes, 1"))
        return TEXT("on");
    return is_among(text, "false, no, 0") ? TEXT("off") : text;
}

static bool read_switch(struct reading *reading, struct text text, void *value)
{
    *(bool *)value = is_among(keyword(text), "on");
    return is_among(keyword(text), "on, off") || reading_fails(reading, "expected on or off");
}

static void print_switch(const struct setting *, const void *value, struct buffer *out)
{
    buffer_add(out, *(const bool *)value ? TEXT("on") : TEXT("off"));
}

static bool read_choice(struct reading *reading, struct text text, void *value)
{
    struct text words = text_of(reading->setting->words);
    for (unsigned index = 0; words.length > 0; index++) {
        if (text_equals_any_case(keyword(text), text_trim(text_split(&words, ',')))) {
            *(unsigned *)value = index;
            return true;
        }
    }
    return reading_fails(reading, "expected one of %s", reading->setting->words);
}

static void print_choice(const struct setting *setting, const void *value, struct buffer *out)
{
    struct text words = text_of(setting->words);
    for (unsigned index = *(const unsigned *)value; index > 0; index--)
        text_split(&words, ',');
    buffer_add(out, text_trim(text_split(&words, ',')));
}

static bool read_string(struct reading *reading, struct text text, void *value)
{
    *(char **)value = arena_string(reading->arena, text);
    return true;
}

void print_string(const struct setting *, const void *value, struct buffer *out)
{
    buffer_add(out, text_of(*(char *const *)value));
}

const struct value_type TYPE_DURATION = {sizeof(duration), read_duration, print_duration};
const struct value_type TYPE_COUNT = {sizeof(int), read_count, print_count};
const struct value_type TYPE_SIZE = {sizeof(size_t), read_size, print_size};
const struct value_type TYPE_NUMBER = {sizeof(double), read_fraction, print_fraction};
const struct value_type TYPE_PERCENT = {sizeof(double), read_fraction, print_fraction};
const struct value_type TYPE_SWITCH = {sizeof(bool), read_switch, print_switch};
const struct value_type TYPE_CHOICE = {sizeof(unsigned), read_choice, print_choice};
const struct value_type TYPE_STRING = {sizeof(char *), read_string, print_string};
