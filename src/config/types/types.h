/* The types that only the proxy's own settings have. */
#ifndef RETRYD_CONFIG_TYPES_TYPES_H
#define RETRYD_CONFIG_TYPES_TYPES_H

#include "config/table.h"

extern const struct value_type TYPE_ADDRESS;      /* struct address */
extern const struct value_type TYPE_HOST;         /* char *: a name or an IP address */
extern const struct value_type TYPE_HOST_PATTERN; /* char *: a route's host */
extern const struct value_type TYPE_NAME;         /* char *: of a section, in lower case */
extern const struct value_type TYPE_ENDPOINTS;    /* struct endpoint_list */
extern const struct value_type TYPE_STATUSES;     /* struct status_set */
extern const struct value_type TYPE_GRPC_CODES;   /* the same, by name */
extern const struct value_type TYPE_REJECTIONS;   /* the same, with both kinds and refused_stream */
extern const struct value_type TYPE_METHODS;      /* struct method_list */
extern const struct value_type TYPE_HEDGE;        /* struct hedge_trigger */
extern const struct value_type TYPE_PATH;         /* char *: a route's path */

/* Whether `text` is the word that the setting takes in place of a value, such as "off". */
bool is_word_of(const struct setting *setting, struct text text);

void print_string(const struct setting *setting, const void *value, struct buffer *out);

#endif
