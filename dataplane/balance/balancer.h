/* What LoadBalancer's kernel shares with its set-up and handlers. */
#pragma once

#include "balance/pool.h"
#include "flow/tcp.h"
#include "flow/translate.h"

struct balancer {
    uint16_t reply_output;
    struct flow_function *flows;

    uint8_t method, hash;
    uint32_t capacity;
    uint64_t seed, timeout, tcp_timeout, tcp_done_timeout;
    char *service_text;
    struct flow_key service;
    GArray *configured;
    struct pool *pools[2];   /* for IPv4 and IPv6; a back end without an address is in both */
    GHashTable *connections; /* how many each back end's id has, after its removal too */
};

struct balanced_flow {
    struct flow_translation translation;
    uint16_t output;
    uint32_t back_end;
    uint8_t progress; /* flow/tcp.h */
    bool readdressed;
};

enum { BALANCER_NO_BACK_END, BALANCER_FULL, BALANCER_NO_FLOW, BALANCER_TUPLE_TAKEN };

/* For a visit without state. It gives the flow a back end, or else returns the packet's verdict. */
int balancer_admit(struct balancer *self, unsigned input, struct flow_visit *visit, const uint8_t *ip);

bool balancer_add_item(struct element *element, const char *text, GError **error);
bool balancer_link(struct element *element, GError **error);
void balancer_cleanup(struct element *element);
extern const struct handler balancer_handlers[];
