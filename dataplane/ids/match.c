#include "ids/match.h"

/* Work is counted in bytes searched, with a charge for each attempt. It bounds the time for one rule and packet. */
enum { ALLOWANCE = 8 << 20, ATTEMPT = 32, PCRE_MATCH_LIMIT = 1000000, PCRE_STACK = 512 << 10 };

struct search {
    struct matcher *matcher;
    const struct check *checks;
    int count;
    const struct view *views;
    int64_t allowance;
    int64_t *ends, *values;
};

void matcher_init(struct matcher *matcher)
{
    matcher->data = pcre2_match_data_create(1, NULL);
    matcher->context = pcre2_match_context_create(NULL);
    matcher->stack = pcre2_jit_stack_create(PCRE_STACK / 16, PCRE_STACK, NULL);
    pcre2_set_match_limit(matcher->context, PCRE_MATCH_LIMIT);
    pcre2_jit_stack_assign(matcher->context, NULL, matcher->stack);
}

void matcher_clear(struct matcher *matcher)
{
    pcre2_match_data_free(matcher->data);
    pcre2_match_context_free(matcher->context);
    pcre2_jit_stack_free(matcher->stack);
}

static int64_t value_of(const struct search *search, struct operand operand)
{
    return operand.check == NO_CHECK ? operand.constant : search->values[operand.check];
}

static uint8_t lower(uint8_t byte)
{
    return byte | ((uint8_t)(byte - 'A') < 26) << 5;
}

static const uint8_t *find_nocase(const uint8_t *text, size_t size, const uint8_t *word, size_t length)
{
    uint8_t first = lower(word[0]), last = lower(word[length - 1]);
    for (const uint8_t *at = text; at + length <= text + size; at++) {
        if (lower(at[0]) != first || lower(at[length - 1]) != last)
            continue;
        size_t same = 1;
        while (same < length && lower(at[same]) == lower(word[same]))
            same++;
        if (same == length)
            return at;
    }
    return NULL;
}

/* Each finder looks for a match that starts at or after *from, sets *end, and moves *from past the match's start. */
static bool find_content(struct search *search, const struct check *check, int64_t start, int64_t *from, int64_t *end)
{
    const struct view *view = &search->views[check->buffer];
    int64_t limit = check->bounded ? MIN(view->length, start + value_of(search, check->depth)) : view->length;
    const GByteArray *word = check->bytes;
    if (limit - *from < word->len)
        return false;
    const uint8_t *text = view->bytes + *from;
    const uint8_t *found = check->nocase ? find_nocase(text, limit - *from, word->data, word->len)
                                         : memmem(text, limit - *from, word->data, word->len);
    search->allowance -= found ? found - text : limit - *from;
    if (!found)
        return false;
    *from = found - view->bytes + 1;
    *end = found - view->bytes + word->len;
    return true;
}

static bool find_pcre(struct search *search, const struct check *check, int64_t start, int64_t *from, int64_t *end)
{
    const struct view *view = &search->views[check->buffer];
    int64_t subject = MAX(start, 0);
    if (*from > view->length || (check->pinned && *from != start))
        return false;
    /* With the true start out of sight, one byte serves as context, so that ^ and \A cannot match by accident. */
    if (start < 0 && *from == 0 && view->length)
        *from = 1;
    int result = pcre2_match(check->pcre, view->bytes + subject, view->length - subject, *from - subject,
                             start < 0 ? PCRE2_NOTBOL : 0, search->matcher->data, search->matcher->context);
    if (result < 0) {
        search->allowance = result == PCRE2_ERROR_NOMATCH ? search->allowance - (view->length - *from) : -1;
        return false;
    }
    const size_t *span = pcre2_get_ovector_pointer(search->matcher->data);
    *end = subject + (int64_t)span[1];
    search->allowance -= *end - *from;
    *from = subject + (int64_t)pcre2_get_startchar(search->matcher->data) + 1;
    return true;
}

/* Returns how many bytes the number took, or -1 if there is none. */
static int read_number(const struct check *check, const struct view *view, int64_t at, int64_t *number)
{
    if (at < 0 || at + check->width > view->length)
        return -1;
    const uint8_t *bytes = view->bytes + at;
    int used = (int)check->width;
    *number = 0;
    if (check->base && check->width) {
        char text[16] = {0}, *end;
        memcpy(text, bytes, check->width);
        *number = (uint32_t)g_ascii_strtoull(text, &end, check->base);
        used = end > text ? (int)(end - text) : -1;
    } else {
        for (unsigned i = 0; i < check->width; i++)
            *number = *number << 8 | bytes[check->little_endian ? check->width - 1 - i : i];
    }
    if (check->bitmask)
        *number = (*number & check->bitmask) >> __builtin_ctzll(check->bitmask);
    *number = (*number * check->multiplier + check->align - 1) / check->align * check->align;
    return used;
}

static bool compare(enum comparison comparison, int64_t left, int64_t right)
{
    const bool results[] = {
        [LESS] = (left < right),    [AT_MOST] = left <= right, [EQUAL] = left == right,   [AT_LEAST] = left >= right,
        [GREATER] = (left > right), [BITS_AND] = left & right, [BITS_XOR] = left ^ right,
    };
    return results[comparison];
}

/* For the checks that can hold in only one way. */
static bool holds(struct search *search, int index, int64_t start)
{
    const struct check *check = &search->checks[index];
    const struct view *view = &search->views[check->buffer];
    if (check->kind == CHECK_LENGTH)
        return interval_holds(check->length, view->length);
    if (check->kind == CHECK_DATA_AT)
        return (start < view->length) != check->negated;
    int64_t *number = &search->values[index], *end = &search->ends[index];
    int used = read_number(check, view, start, number);
    if (used < 0)
        return false;
    if (check->kind == CHECK_TEST)
        return compare(check->comparison, *number, value_of(search, check->value)) != check->negated;
    *end = start + used;
    if (check->kind == CHECK_EXTRACT)
        return true;
    *end = (check->from_beginning ? view->origin
            : check->from_end     ? view->length
                                  : *end) +
           *number + check->post_offset;
    return *end >= view->origin && *end <= view->length;
}

/* Tries to satisfy the checks from `index` on. A failure adds to *blamed the earlier checks that had a part in it, and
 * only those try their next match. */
static bool solve(struct search *search, int index, uint64_t *blamed)
{
    if (index == search->count)
        return true;
    const struct check *check = &search->checks[index];
    const struct view *view = &search->views[check->buffer];
    int64_t start = (check->after == NO_CHECK ? view->origin : search->ends[check->after]);
    start += value_of(search, check->offset);
    int64_t from = MAX(start, 0), *end = &search->ends[index];
    uint64_t self = UINT64_C(1) << index;
    __auto_type find = check->kind == CHECK_CONTENT ? find_content : check->kind == CHECK_PCRE ? find_pcre : NULL;

    for (bool first = true; (search->allowance -= ATTEMPT) > 0; first = false) {
        bool found;
        if (!find)
            found = first && holds(search, index, start);
        else if (!check->negated)
            found = find(search, check, start, &from, end);
        else /* Absence from a region cannot be shown once the region is out of sight. */
            found =
                first && !(check->bounded && start < 0 && view->origin < 0) && !find(search, check, start, &from, end);
        if (!found)
            break;
        uint64_t later = 0;
        if (solve(search, index + 1, &later))
            return true;
        *blamed |= later & ~self;
        if (!(later & self))
            return false;
    }
    *blamed |= check->blame;
    return false;
}

enum match match_checks(struct matcher *matcher, const struct rule *rule, const struct view views[BUFFERS])
{
    for (unsigned buffers = rule->buffers; buffers; buffers &= buffers - 1)
        if (!views[__builtin_ctz(buffers)].bytes)
            return MATCH_NO;
    struct search search = {matcher,
                            (const struct check *)rule->checks->data,
                            (int)rule->checks->len,
                            views,
                            ALLOWANCE,
                            matcher->ends,
                            matcher->values};
    uint64_t blamed = 0;
    bool found = solve(&search, 0, &blamed);
    return found ? MATCH_YES : search.allowance <= 0 ? MATCH_UNDECIDED : MATCH_NO;
}
