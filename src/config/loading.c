/* Taking in one value, and saying what is wrong. */
#include "config/loading.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/message.h"
#include "config/words.h"

static constexpr size_t CAUSE_SIZE = 1024;
static constexpr int VALUE_KIB_MAX = 64;

[[gnu::format(printf, 4, 0)]] static void report(const struct loading *loading, struct slot slot,
                                                 const char *label, const char *format,
                                                 va_list arguments);

static void report(const struct loading *loading, struct slot slot, const char *label,
                   const char *format, va_list arguments)
{
    struct origin origin = *slot.origin;
    struct buffer line = {};
    if (origin.line == 0)
        buffer_add(&line, TEXT("retryd: "));
    if (origin.source >= FROM_FILE) {
        origin_print(loading->settings, origin, slot.setting, &line);
        buffer_add(&line, TEXT(": "));
    }
    buffer_add(&line, text_of(label));
    if (slot.upstream != nullptr)
        buffer_printf(&line, "upstream.%s.%s ", slot.upstream, name_in_section(slot.setting).text);
    else if (slot.setting != nullptr)
        buffer_printf(&line, "%s.%s ", slot.setting->section, slot.setting->key);
    char cause[CAUSE_SIZE];
    vsnprintf(cause, sizeof cause, format, arguments);
    add_printable(&line, text_of(cause));
    message_as_is(buffer_text(&line));
    buffer_free(&line);
}

static bool count_error(struct loading *loading)
{
    if (loading->errors == ERRORS_MAX)
        message("stopping after %d errors", ERRORS_MAX);
    return loading->errors++ < ERRORS_MAX;
}

void loading_error(struct loading *loading, struct origin origin, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (count_error(loading))
        report(loading, (struct slot){.origin = &origin}, "", format, arguments);
    va_end(arguments);
}

void slot_error(struct loading *loading, struct slot slot, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (count_error(loading))
        report(loading, slot, "", format, arguments);
    va_end(arguments);
}

void slot_warning(struct loading *loading, struct slot slot, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (loading->warnings++ < ERRORS_MAX)
        report(loading, slot, "warning: ", format, arguments);
    va_end(arguments);
}

void supplement_error(struct loading *loading, const char *key, const char *format, ...)
{
    struct origin origin = {.source = FROM_SUPPLEMENT};
    for (size_t i = SETTING_COUNT; i < slot_count(loading->settings); i++) {
        struct slot slot = slot_at(loading->settings, i);
        if (strcmp(slot.setting->key, key) == 0 && slot.origin->source != FROM_DEFAULT)
            origin = *slot.origin;
    }
    va_list arguments;
    va_start(arguments, format);
    if (count_error(loading))
        report(loading, (struct slot){.origin = &origin}, "", format, arguments);
    va_end(arguments);
}

/* Any value must fit on a line of a file, so that what `retryd check` prints loads again. */
static bool fits_a_line(struct reading *reading, struct text value)
{
    if (value.length > (size_t)VALUE_KIB_MAX * 1024)
        return reading_fails(reading, "it is longer than %d KiB", VALUE_KIB_MAX);
    for (size_t i = 0; i < value.length; i++)
        if (iscntrl((unsigned char)value.at[i]) && value.at[i] != '\t')
            return reading_fails(reading, "it holds a line break or another control character");
    if (has_any_of(value, "'") && has_any_of(value, "\""))
        return reading_fails(reading, "it holds both kinds of quote");
    return true;
}

void loading_set(struct loading *loading, struct slot slot, struct text value, struct origin origin)
{
    struct reading reading = {.setting = slot.setting, .arena = &loading->settings->store->arena};
    origin.wrong =
        !fits_a_line(&reading, value) || !slot.setting->type->read(&reading, value, slot.value);
    *slot.origin = origin;
    /* What stands before an @ may be a password. */
    struct text shown = has_any_of(value, "@") ? TEXT("...") : value;
    if (origin.wrong)
        slot_error(loading, slot, "= \"%.*s\": %.*s", SHOWN(shown), (int)reading.why.length,
                   reading.why.data);
    buffer_free(&reading.why);
}
