/* Lists of statuses and of methods, and the trigger of a hedge. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#include "base/units.h"
#include "config/types/types.h"
#include "config/words.h"
#include "policy/policy.h"

static constexpr int METHODS_MAX = 64;
static constexpr int CLASS_SIZE = 100;

#define EMPTY_LIST "none, off"

/* Items stand between commas or spaces, and each may be quoted. */
static bool take_item(struct text *rest, struct text *item)
{
    while (rest->length > 0) {
        *item = text_first(*rest, length_before(*rest, ", \t" QUOTES));
        *rest = text_after(*rest, item->length > 0 ? item->length : 1);
        if (item->length > 0)
            return true;
    }
    return false;
}

static void add_separator(struct buffer *out, size_t start)
{
    if (out->length > start)
        buffer_add(out, TEXT(", "));
}

/* Three digits, of which the last ones may be x and then count as `any`. -1 for anything else. */
static int status_number(struct text text, int any)
{
    int status = 0;
    bool open = false;
    for (size_t i = 0; i < text.length && text.length == 3; i++) {
        bool digit = isdigit((unsigned char)text.at[i]) && !open;
        if (!digit && tolower((unsigned char)text.at[i]) != 'x')
            return -1;
        open = !digit;
        status = status * 10 + (digit ? text.at[i] - '0' : any);
    }
    return text.length == 3 ? status : -1;
}

static void add_status(struct status_set *set, int status)
{
    set->bits[status / 64] |= (uint64_t)1 << (status % 64);
}

static const char *name_of(int code)
{
    return code == STATUS_REFUSED_STREAM ? "refused_stream" : grpc_code_name(code);
}

static bool add_named(struct reading *reading, struct text item, struct status_set *set)
{
    int last = reading->setting->type == &TYPE_REJECTIONS ? STATUS_REFUSED_STREAM : GRPC_LAST_CODE;
    int64_t number = 0;
    bool is_number = last == GRPC_LAST_CODE && units_read(QUANTITY_COUNT, item, &number) == nullptr;
    for (int code = 1; code <= last; code++) {
        if (is_number ? number == code : text_equals_any_case(item, text_of(name_of(code)))) {
            add_status(set, code);
            return true;
        }
    }
    return false;
}

static bool add_statuses(struct reading *reading, struct text item, struct status_set *set)
{
    const struct setting *setting = reading->setting;
    if (setting->type != &TYPE_STATUSES && add_named(reading, item, set))
        return true;
    if (setting->type == &TYPE_GRPC_CODES)
        return reading_fails(
            reading, "\"%.*s\" is not a gRPC error, such as unavailable or resource_exhausted",
            SHOWN(item));
    struct text to = item;
    struct text from = text_split(&to, '-');
    int first = status_number(from, 0);
    int last = status_number(from.length < item.length ? to : from, 9);
    if (first < 0 || last < first)
        return reading_fails(reading,
                             "\"%.*s\" is not a status (503), a class (5xx) or a range (502-504)",
                             SHOWN(item));
    if (first < status_number(text_of(setting->least), 0) ||
        last > status_number(text_of(setting->most), 0))
        return reading_fails(reading, "%.*s is out of range: it must be from %s to %s", SHOWN(item),
                             setting->least, setting->most);
    for (int status = first; status <= last; status++)
        add_status(set, status);
    return true;
}

static bool read_statuses(struct reading *reading, struct text text, void *value)
{
    struct status_set added = {}, excepted = {};
    bool adds = false, excepts = false;
    struct text rest = is_among(text, EMPTY_LIST) ? TEXT("") : text;
    for (struct text item; take_item(&rest, &item);) {
        bool exception = take_prefix(&item, TEXT("!"));
        if (!add_statuses(reading, item, exception ? &excepted : &added))
            return false;
        *(exception ? &excepts : &adds) = true;
    }
    if (excepts && !adds)
        return reading_fails(reading, "a list replaces the earlier one, so it must name what the "
                                      "exceptions are taken from, as in 5xx, !501");
    for (size_t i = 0; i < sizeof added.bits / sizeof added.bits[0]; i++)
        added.bits[i] &= ~excepted.bits[i];
    *(struct status_set *)value = added;
    return true;
}

/* Of each class, whichever are fewer: the members or the exceptions. */
static void print_statuses(const struct setting *, const void *value, struct buffer *out)
{
    size_t start = out->length;
    for (int first = CLASS_SIZE; first < STATUS_LIMIT; first += CLASS_SIZE) {
        int members = 0;
        for (int status = first; status < first + CLASS_SIZE; status++)
            members += status_set_has(value, status);
        bool whole = members > CLASS_SIZE / 2;
        if (whole) {
            add_separator(out, start);
            buffer_printf(out, "%dxx", first / CLASS_SIZE);
        }
        for (int status = first; members > 0 && status < first + CLASS_SIZE; status++) {
            if (status_set_has(value, status) != whole) {
                add_separator(out, start);
                buffer_printf(out, "%s%d", whole ? "!" : "", status);
            }
        }
    }
    for (int code = 1; code <= STATUS_REFUSED_STREAM; code++) {
        if (status_set_has(value, code)) {
            add_separator(out, start);
            buffer_add(out, text_of(name_of(code)));
        }
    }
}

static size_t method_rank(const char *name)
{
    struct text known = TEXT("GET HEAD OPTIONS TRACE PUT DELETE QUERY");
    size_t rank = 0;
    while (known.length > 0 && !text_equals(text_split(&known, ' '), text_of(name)))
        rank++;
    return rank;
}

/* The usual methods in their usual order, then the others by the alphabet. */
static int compare_methods(const void *left, const void *right)
{
    const char *a = *(char *const *)left, *b = *(char *const *)right;
    int order = (int)method_rank(a) - (int)method_rank(b);
    return order != 0 ? order : strcmp(a, b);
}

static bool has_method(const struct method_list *list, struct text name)
{
    for (size_t i = 0; i < list->count; i++)
        if (text_equals_any_case(name, text_of(list->names[i])))
            return true;
    return false;
}

static bool read_methods(struct reading *reading, struct text text, void *value)
{
    char *names[METHODS_MAX];
    struct method_list list = {names, 0};
    struct text rest = is_among(text, EMPTY_LIST) ? TEXT("") : text;
    for (struct text item; take_item(&rest, &item);) {
        if (!is_made_of(item, "-_.") || is_among(item, "all, any, " EMPTY_LIST))
            return reading_fails(reading, "\"%.*s\" is not a method: name each, as in GET, PUT",
                                 SHOWN(item));
        if (has_method(&list, item))
            continue;
        if (list.count == METHODS_MAX)
            return reading_fails(reading, "more than %d methods", METHODS_MAX);
        names[list.count] = arena_string(reading->arena, item);
        to_upper_case(names[list.count++]);
    }
    qsort(names, list.count, sizeof *names, compare_methods);
    list.names = arena_copy(reading->arena, names, list.count * sizeof *names);
    *(struct method_list *)value = list;
    return true;
}

static void print_methods(const struct setting *, const void *value, struct buffer *out)
{
    const struct method_list *list = value;
    size_t start = out->length;
    for (size_t i = 0; i < list->count; i++) {
        add_separator(out, start);
        buffer_add(out, text_of(list->names[i]));
    }
}

static bool read_hedge(struct reading *reading, struct text text, void *value)
{
    struct hedge_trigger *trigger = value;
    *trigger = (struct hedge_trigger){.fixed = NEVER};
    if (!take_prefix(&text, TEXT("p")))
        return TYPE_DURATION.read(reading, text, &trigger->fixed) ||
               reading_fails(reading, " or a percentile such as p95");
    int64_t millionths = 0;
    if (units_read(QUANTITY_NUMBER, text, &millionths) != nullptr || millionths < MILLION ||
        millionths > (int64_t)9999 * (MILLION / 100))
        return reading_fails(reading, "a percentile must be from p1 to p99.99");
    trigger->percentile = (double)millionths / MILLION;
    return true;
}

static void print_hedge(const struct setting *setting, const void *value, struct buffer *out)
{
    const struct hedge_trigger *trigger = value;
    if (trigger->percentile > 0) {
        buffer_add(out, TEXT("p"));
        units_print(QUANTITY_NUMBER, llround(trigger->percentile * MILLION), out);
    } else {
        TYPE_DURATION.print(setting, &trigger->fixed, out);
    }
}

const struct value_type TYPE_STATUSES = {sizeof(struct status_set), read_statuses, print_statuses};
const struct value_type TYPE_GRPC_CODES = {sizeof(struct status_set), read_statuses,
                                           print_statuses};
const struct value_type TYPE_REJECTIONS = {sizeof(struct status_set), read_statuses,
                                           print_statuses};
const struct value_type TYPE_METHODS = {sizeof(struct method_list), read_methods, print_methods};
const struct value_type TYPE_HEDGE = {sizeof(struct hedge_trigger), read_hedge, print_hedge};
