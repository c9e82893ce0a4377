#include "net/dns_files.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"

static const char blanks[] = " \t\r\n";

/* `take` gets each line's first word, and the state from which next_word reads the others. */
static void read_lines(const char *path, void (*take)(void *, const char *, char **), void *owner)
{
    FILE *file = fopen(path, "re");
    if (file == nullptr)
        return;
    char *line = nullptr;
    size_t size = 0;
    while (getline(&line, &size, file) >= 0) {
        char *rest = line;
        const char *first = strtok_r(strsep(&rest, "#;"), blanks, &rest);
        if (first != nullptr)
            take(owner, first, &rest);
    }
    free(line);
    fclose(file);
}

static const char *next_word(char **rest)
{
    return strtok_r(nullptr, blanks, rest);
}

static struct text without_final_dot(const char *name)
{
    struct text text = text_of(name);
    return text.length > 0 && name[text.length - 1] == '.' ? text_first(text, text.length - 1)
                                                           : text;
}

struct hosts_search {
    struct text host;
    void (*found)(void *owner, const char *ip);
    void *owner;
};

static void take_hosts_line(void *owner, const char *ip, char **rest)
{
    const struct hosts_search *search = owner;
    for (const char *name = next_word(rest); name != nullptr; name = next_word(rest)) {
        if (text_equals_any_case(without_final_dot(name), search->host)) {
            search->found(search->owner, ip);
            return;
        }
    }
}

void hosts_file_find(const char *host, void (*found)(void *owner, const char *ip), void *owner)
{
    struct hosts_search search = {without_final_dot(host), found, owner};
    read_lines("/etc/hosts", take_hosts_line, &search);
}

struct search_rules {
    struct search_list *list;
    const char *host;
    long ndots;
};

static void add_domain(struct search_rules *rules, struct text domain)
{
    struct search_list *list = rules->list;
    if (domain.length == 0 || list->count == SEARCH_DOMAINS_MAX)
        return;
    int length = snprintf(list->names[list->count], HOST_SIZE, "%s.%.*s", rules->host,
                          (int)domain.length, domain.at);
    if ((size_t)length < HOST_SIZE)
        list->count++;
}

static void take_resolv_line(void *owner, const char *keyword, char **rest)
{
    static const char ndots[] = "ndots:";
    struct search_rules *rules = owner;
    if (strcmp(keyword, "search") == 0 || strcmp(keyword, "domain") == 0) {
        rules->list->count = 0; /* the last such line wins */
        for (const char *word = next_word(rest); word != nullptr; word = next_word(rest))
            add_domain(rules, without_final_dot(word));
    } else if (strcmp(keyword, "options") == 0) {
        for (const char *word = next_word(rest); word != nullptr; word = next_word(rest)) {
            if (strncmp(word, ndots, strlen(ndots)) == 0)
                rules->ndots = strtol(word + strlen(ndots), nullptr, 10);
        }
    }
}

static long count_dots(const char *name)
{
    long dots = 0;
    for (; *name != '\0'; name++)
        dots += *name == '.';
    return dots;
}

void search_list_read(struct search_list *list, const char *host)
{
    struct search_rules rules = {list, host, 1};
    struct text bare = without_final_dot(host);
    list->count = 0;
    if (bare.length == strlen(host))
        read_lines(RESOLV_CONF, take_resolv_line, &rules);

    size_t place = count_dots(host) >= rules.ndots ? 0 : list->count;
    memmove(list->names + place + 1, list->names + place, (list->count - place) * HOST_SIZE);
    snprintf(list->names[place], HOST_SIZE, "%.*s", (int)bare.length, bare.at);
    list->count++;
}
