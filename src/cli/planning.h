/* The options that `delays` and `simulate` share. */
#ifndef RETRYD_CLI_PLANNING_H
#define RETRYD_CLI_PLANNING_H

#include "cli/options.h"

/* Each is nullptr unless it was given. */
struct planning_flags {
    const char *compare, *json, *csv;
};

#define PLANNING_OPTIONS(flags)                                                   \
    {"compare", nullptr, "do it for each of the four jitters", &(flags).compare}, \
        {"json", nullptr, "print JSON", &(flags).json},                           \
    {                                                                             \
        "csv", nullptr, "print CSV", &(flags).csv                                 \
    }

/* nullptr, after a message, if the flags conflict or the settings are wrong. */
static inline struct settings *planning_settings(const struct command_line *line,
                                                 const struct planning_flags *flags,
                                                 const struct settings_sources *sources)
{
    if (flags->json != nullptr && flags->csv != nullptr) {
        options_error(line, "give --json or --csv, not both");
        return nullptr;
    }
    return settings_load(sources);
}

#endif
