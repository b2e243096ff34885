/* A list of rules that is ready to judge packets. */
#pragma once

#include "engine/packet.h"

enum filter_reason { FILTER_DENIED, FILTER_UNMATCHED, FILTER_MALFORMED, FILTER_EVASIVE, FILTER_TABLE_FULL };

struct filter {
    struct rules *rules;
    struct matcher *matcher;
    int *verdicts;  /* a kernel's, for each rule and then for no rule */
    uint64_t *hits; /* [thread][rule] */
    size_t hits_stride;
};

/* Takes over the rules, even if it fails. */
struct filter *filter_new(struct rules *rules, GError **error);
void filter_free(struct filter *filter);

/* Gives each packet its kernel verdict, and counts the rules' hits. */
void filter_judge(const struct filter *filter, struct rte_mbuf **mbufs, unsigned count, int *verdicts);

/* `rule` may be the number of rules, for the packets that matched none. */
uint64_t filter_hits(const struct filter *filter, unsigned rule);
void filter_reset_hits(struct filter *filter);
