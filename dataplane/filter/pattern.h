/* The grammar of Click's tcpdump-like patterns. */
#pragma once

#include "filter/primitive.h"

struct pattern_reader {
    char **words; /* the next one first; NULL-terminated */
    struct scope scope;
    struct primitive previous; /* lends its qualifiers to a bare value, as in "src port 80 or 81" */
    unsigned depth;
};

struct formula *pattern_parse(const char *text, struct scope scope, GError **error);

/* Reads one test: qualifiers, then a mask, an operator and a value, each where present. */
struct formula *pattern_read_test(struct pattern_reader *reader, GError **error);

/* Whether `word`, which may be NULL, is one of the two, in any letter case. */
static inline bool word_is(const char *word, const char *one, const char *other)
{
    return word && (!g_ascii_strcasecmp(word, one) || (other && !g_ascii_strcasecmp(word, other)));
}

static inline bool pattern_accept(struct pattern_reader *reader, const char *one, const char *other)
{
    bool found = word_is(*reader->words, one, other);
    reader->words += found;
    return found;
}
