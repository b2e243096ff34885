/* The state of IPFilter and IPClassifier, and their functions that are not on a packet's path. */
#pragma once

#include "filter/filter.h"
#include "flow/function.h"

struct ip_filter {
    bool tracks;
    struct filter *filter;
    struct flow_function *flows;
    int reply_output; /* -1 for that of the connection's first packet */

    bool caching;
    uint32_t capacity;
    uint64_t tcp_timeout, timeout;
    struct rules *loading; /* until `configure` */
    GPtrArray *arguments;  /* the rules as written, for a handler that replaces one */
};

bool ip_filter_item(struct element *element, const char *text, GError **error);
bool ip_filter_configure(struct element *element, GError **error);
void ip_filter_cleanup(struct element *element);
extern const struct handler ip_filter_handlers[];
