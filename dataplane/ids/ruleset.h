/* The rules of one or more files. */
#pragma once

#include "ids/rule.h"

struct ruleset {
    GPtrArray *all;      /* as they were read */
    GPtrArray *active;   /* in the order in which they act; a rule's number is its index here */
    GPtrArray *flowbits; /* names, by bit */
    GHashTable *variables, *fixed_variables, *bit_of_name, *number_of_sid;
    unsigned files;
};

struct ruleset *ruleset_new(void);
void ruleset_free(struct ruleset *set);

/* Takes precedence over a definition in a file. */
void ruleset_define(struct ruleset *set, const char *name, const char *value);

/* A rule that cannot be honoured in full is no error: it becomes inactive, with its reason. */
bool ruleset_read_text(struct ruleset *set, const char *text, struct place start, GError **error);
/* A folder stands for its *.rules files. */
bool ruleset_read_path(struct ruleset *set, const char *path, GError **error);
/* Call once, after the last rule. */
void ruleset_finish(struct ruleset *set);

/* How many rules are active, then a line for each that is not or that acts otherwise than it says. */
char *ruleset_report(const struct ruleset *set);

/* Each returns -1 if the active rules have no such thing. */
int ruleset_find_sid(const struct ruleset *set, uint32_t sid);
int ruleset_find_flowbit(const struct ruleset *set, const char *name);

static inline const struct rule *ruleset_rule(const struct ruleset *set, unsigned number)
{
    return set->active->pdata[number];
}
