/* Click's rewrite patterns, and the input specifications that use them. */
#pragma once

#include "engine/element.h"

/* The values from `first` to `last`, in host order. */
struct pattern_range {
    uint32_t first, last;
    bool given;      /* otherwise the field is left alone */
    bool varies;     /* it was written as a range, so a value that is taken is not taken away */
    bool sequential; /* '#' */
    bool random;     /* '?': the packet's own value is not preferred */
    uint32_t next;
};

struct pattern {
    struct pattern_range source, source_port;
    uint32_t destination; /* these are in network order, and 0 leaves the field alone */
    uint16_t destination_port;
    bool has_ports;
};

/* A pattern, and where the two directions leave. */
struct pattern_rule {
    struct pattern *pattern; /* a reference-counted box; NULL keeps the tuple */
    uint16_t outputs[2];
    uint32_t id; /* for SourceIPHashMapper */
};

/* The state of RoundRobinIPMapper and SourceIPHashMapper. */
struct mapper {
    GPtrArray *texts;
    GArray *rules; /* struct pattern_rule, once mapper_of() has run */
    uint32_t next;
    bool by_source;
    uint64_t seed;
};

enum input_kind { INPUT_DROP, INPUT_PASS, INPUT_KEEP, INPUT_PATTERN, INPUT_MAPPER };

struct input_spec {
    enum input_kind kind;
    struct pattern_rule rule; /* INPUT_PASS has only the first output */
    struct mapper *mapper;
    uint32_t mappings;
};

/* `words` is a pattern or the name of one. */
struct pattern *nat_pattern_parse(struct element *context, char **words, unsigned count, GError **error);
void pattern_format(const struct pattern *pattern, GString *out);
void pattern_release(struct pattern *pattern);
/* A pattern followed by two outputs. */
bool pattern_rule_parse(struct element *context, char **words, unsigned count, struct pattern_rule *rule,
                        GError **error);

bool input_spec_parse(struct element *rewriter, const char *text, struct input_spec *spec, GError **error);
void input_spec_format(const struct input_spec *spec, GString *out);

/* Fails if the element is no mapper, or has a bad pattern. */
struct mapper *mapper_of(struct element *element, GError **error);
/* The rule to try for a new flow from that source. If it has no free port, ask again, once for each rule at most. */
struct pattern_rule *mapper_choose(struct mapper *mapper, uint32_t source);
