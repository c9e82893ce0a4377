#include "cli/options.h"

#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/message.h"
#include "cli/version.h"

static constexpr int HELP_COLUMN = 28;
static constexpr size_t CAUSE_SIZE = 512;
static constexpr int OPERAND = 1;

/* getopt_long returns an option's index in the help, plus FIRST_CODE. */
enum { CONFIG, LISTEN, UPSTREAM, SET, HELP, VERSIONS, SHARED_COUNT };
static constexpr int FIRST_CODE = 256;

static const struct extra_option SHARED[SHARED_COUNT] = {
    [CONFIG] = {"config", "FILE", "read this settings file (default: $RETRYD_CONFIG)", nullptr},
    [LISTEN] = {"listen", "ADDR", "where clients connect: host:port, :port or unix:PATH", nullptr},
    [UPSTREAM] = {"upstream", "URL", "the service; put commas between several", nullptr},
    [SET] = {"set", "SECTION.KEY=VALUE", "change any setting; may be repeated", nullptr},
    [HELP] = {"help", nullptr, "show this help", nullptr},
    [VERSIONS] = {"version", nullptr, "show the versions of retryd and its libraries", nullptr},
};
static const char LETTERS[SHARED_COUNT] = {[CONFIG] = 'c', [HELP] = 'h', [VERSIONS] = 'V'};

/* With "-", operands come in their turn; with ":", a missing argument is told from other errors. */
#define SHORT_OPTIONS "-:c:hV"

static const struct extra_option *option_at(const struct command_line *line, size_t index)
{
    return index < SHARED_COUNT ? &SHARED[index] : &line->extras[index - SHARED_COUNT];
}

static void print_option(const struct extra_option *option, char letter)
{
    int width = letter != '\0' ? printf("  -%c, ", letter) : printf("  ");
    width += printf("--%s %s", option->name, option->argument != nullptr ? option->argument : "");
    printf("%*s%s\n", (int)greatest(1, HELP_COLUMN - width), "", option->help);
}

static void print_help(const struct command_line *line)
{
    printf("Usage: retryd %s", line->name != nullptr ? line->name : "[COMMAND]");
    if (line->operand != nullptr)
        printf(" %s", line->operand);
    printf(" [OPTION]...\n\n%s\nOptions:\n", line->description);
    for (size_t i = 0; i < line->extra_count; i++)
        print_option(&line->extras[i], '\0');
    for (size_t i = 0; i < SHARED_COUNT; i++)
        print_option(&SHARED[i], LETTERS[i]);
}

int options_error(const struct command_line *line, const char *format, ...)
{
    char cause[CAUSE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    message("%s; see retryd %s%s--help", cause, line->name != nullptr ? line->name : "",
            line->name != nullptr ? " " : "");
    return EXIT_USAGE;
}

static bool stop_with(struct options *options, int exit_status)
{
    options->exit_status = exit_status;
    return false;
}

static void add_override(struct settings_sources *sources, const char *prefix, const char *text)
{
    char *assignment = nullptr;
    bool made = asprintf(&assignment, "%s%s", prefix, text) >= 0;
    sources->overrides[sources->override_count++] = must(made ? assignment : nullptr);
}

static bool take_option(struct options *options, const struct command_line *line, size_t index,
                        const char *argument)
{
    static const char *const prefixes[] = {
        [LISTEN] = "listen.address=", [UPSTREAM] = "upstream.url=", [SET] = ""};
    switch (index) {
    case CONFIG:
        if (options->sources.file != nullptr)
            return stop_with(options, options_error(line, "only one settings file is read"));
        options->sources.file = argument;
        return true;
    case LISTEN:
    case UPSTREAM:
    case SET:
        add_override(&options->sources, prefixes[index], argument);
        return true;
    case HELP:
        print_help(line);
        return stop_with(options, EXIT_SUCCESS);
    case VERSIONS:
        version_print();
        return stop_with(options, EXIT_SUCCESS);
    default:
        *option_at(line, index)->given = argument;
        return true;
    }
}

static bool take_operand(struct options *options, const struct command_line *line, const char *word)
{
    if (line->name == nullptr)
        return stop_with(
            options,
            options_error(line, "unexpected argument \"%s\" (a command comes before the options)",
                          word));
    if (line->operand == nullptr || options->operand != nullptr)
        return stop_with(options, options_error(line, "unexpected argument \"%s\"", word));
    options->operand = word;
    return true;
}

/* `word` is the argument in which getopt_long found `code`. */
static bool take_code(struct options *options, const struct command_line *line, int code,
                      const char *word)
{
    if (code == OPERAND)
        return take_operand(options, line, word);
    if (code == ':')
        return stop_with(options, options_error(line, "%s needs a value", word));
    if (code == '?')
        return stop_with(options, options_error(line, "unknown option %s", word));
    size_t index = code >= FIRST_CODE
                       ? (size_t)(code - FIRST_CODE)
                       : (size_t)((const char *)memchr(LETTERS, code, SHARED_COUNT) - LETTERS);
    return take_option(options, line, index, optarg != nullptr ? optarg : "");
}

static struct option *long_options(const struct command_line *line)
{
    size_t count = SHARED_COUNT + line->extra_count;
    struct option *all = must_zeroed((count + 1) * sizeof *all);
    for (size_t i = 0; i < count; i++) {
        const struct extra_option *option = option_at(line, i);
        all[i] = (struct option){option->name,
                                 option->argument != nullptr ? required_argument : no_argument,
                                 nullptr, FIRST_CODE + (int)i};
    }
    return all;
}

static bool take_arguments(struct options *options, const struct command_line *line, int argc,
                           char **argv)
{
    struct option *all = long_options(line);
    bool proceeds = true;
    optind = 0; /* starts afresh */
    while (proceeds) {
        const char *word = argv[optind > 0 ? optind : 1];
        int code = getopt_long(argc, argv, SHORT_OPTIONS, all, nullptr);
        if (code == -1)
            break;
        proceeds = take_code(options, line, code, word);
    }
    free(all);
    for (int i = optind; proceeds && i < argc; i++) /* those after "--" */
        proceeds = take_operand(options, line, argv[i]);
    return proceeds;
}

bool options_parse(struct options *options, const struct command_line *line, int argc, char **argv)
{
    *options = (struct options){.sources.overrides = must_zeroed((size_t)argc * sizeof(char *))};
    bool proceeds = take_arguments(options, line, argc, argv);
    if (proceeds && line->operand != nullptr && options->operand == nullptr)
        proceeds = stop_with(options, options_error(line, "%s is missing", line->operand));
    if (!proceeds)
        options_free(options);
    return proceeds;
}

void options_free(struct options *options)
{
    for (size_t i = 0; i < options->sources.override_count; i++)
        free(options->sources.overrides[i]);
    free(options->sources.overrides);
    options->sources = (struct settings_sources){};
}
