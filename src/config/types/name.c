/* The name of a section, where another refers to it. */
#include "config/types/types.h"
#include "config/words.h"

static bool read_name(struct reading *reading, struct text text, void *value)
{
    if (text.length == 0 || !is_made_of(text, "-_"))
        return reading_fails(reading, "write default, or the NAME of an [upstream NAME] section");
    char *name = arena_string(reading->arena, text);
    to_lower_case(name);
    *(char **)value = name;
    return true;
}

const struct value_type TYPE_NAME = {sizeof(char *), read_name, print_string};
