/* The 5-tuples that traffic may use, numbered so that different numbers give different tuples. */
#pragma once

#include "traffic/spec.h"

struct tuple {
    uint128 fields[TUPLE_FIELDS];
    bool tcp;
};

struct tuple_rule {
    struct range ranges[TUPLE_FIELDS];
    bool tcp;
};

struct tuple_space {
    GArray *rules;        /* struct tuple_rule: those of a ClassBench file, or else the specification's one */
    GArray *destinations; /* struct range, from a routes file, or NULL */
    uint64_t key;
};

bool tuple_space_init(struct tuple_space *space, const struct traffic_spec *spec, GError **error);
void tuple_space_clear(struct tuple_space *space);

/* Tuples repeat only once a rule's ranges are used up, or where rules overlap. */
struct tuple tuple_numbered(const struct tuple_space *space, uint64_t number);

/* An address, a prefix or first-last. */
bool parse_address_range(const char *text, struct range *range, bool *ipv6, GError **error);

/* Both append to the array, and read gzip too. */
bool read_destinations(const char *path, bool ipv6, GArray *ranges, GError **error);
bool read_tuple_rules(const char *path, GArray *rules, GError **error);
