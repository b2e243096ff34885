/* Decides whether a rule's payload options hold. */
#pragma once

#include "ids/rule.h"

struct view {
    const uint8_t *bytes; /* NULL if there is no such buffer */
    int64_t length;
    int64_t origin; /* where offsets count from: 0, or negative once the buffer's start is out of sight */
};

/* One for each thread. */
struct matcher {
    pcre2_match_data *data;
    pcre2_match_context *context;
    pcre2_jit_stack *stack;
    int64_t ends[MAX_CHECKS], values[MAX_CHECKS]; /* by check: where it ended, and the number that it read */
};

void matcher_init(struct matcher *matcher);
void matcher_clear(struct matcher *matcher);

enum match { MATCH_NO, MATCH_YES, MATCH_UNDECIDED /* the search ran out of its allowance */ };

/* Reads only the views in rule->buffers. */
enum match match_checks(struct matcher *matcher, const struct rule *rule, const struct view views[BUFFERS]);
