/* What the readers of a rule's options share. */
#pragma once

#include "ids/rule.h"

struct rule_reader {
    struct rule *rule;
    enum buffer sticky; /* as file_data and pkt_data left it */
    bool restarts;
    GError **error;
};

struct keyword {
    const char *name;
    /* `value` is trimmed, empty if there is none, and may be overwritten. */
    bool (*read)(struct rule_reader *reader, char *value, int variant);
    int variant;
};

/* Each ends with a null name. */
extern const struct keyword general_keywords[], content_keywords[], byte_keywords[];

struct check *add_check(struct rule_reader *reader, enum check_kind kind);
bool read_integer(struct rule_reader *reader, const char *text, int64_t low, int64_t high, int64_t *value);
bool read_operand(struct rule_reader *reader, const char *text, int64_t low, int64_t high, struct operand *operand);
/* N, !N, <N, >N, <=N, >=N, N-M, or N<>M, whose ends count only if `inclusive`. */
bool read_interval(struct rule_reader *reader, char *text, bool inclusive, struct interval *interval);
/* Returns the index of `word` in `choices`, in any letter case, or -1 with an error. */
int read_choice(struct rule_reader *reader, const char *word, const char *const *choices);

/* Each moves *text past what it takes. */
bool take_negation(char **text);
bool take_quotes(struct rule_reader *reader, char **text);

/* Splits at any of `separators` and trims the parts. */
char **split_trimmed(const char *text, const char *separators);
/* Ends `text` after its first word, and returns the rest. */
char *cut_word(char *text);

#define CHOICES(...) ((const char *const[]){__VA_ARGS__, NULL})
