#include "engine/kernel.h"
#include "net/headers.h"

/* A program of up to this many tests is in the state itself, where fusion turns it into plain comparisons. */
enum { CLASSIFIER_NEAR = 16 };
enum { CLASSIFIER_NO_MATCH };

/* `yes` and `no` are the index of a later test or, if negative, the complement of a result: an output's number plus
 * one, or zero for no match. */
struct classifier_test {
    uint32_t offset, width, mask, value;
    int32_t yes, no;
};

struct classifier {
    uint32_t count, patterns;
    struct classifier_test near[CLASSIFIER_NEAR];
    GArray *tests;
};

INLINE int classifier_follow(const struct classifier_test *test, const struct packet *p)
{
    const uint8_t *at = packet_at(p, test->offset, test->width);
    if (!at)
        return test->no;
    uint32_t found = test->width == 4 ? load32(at) : test->width == 2 ? load16(at) : test->width ? *at : 0;
    return (found & test->mask) == test->value ? test->yes : test->no;
}

KERNEL classifier_kernel(const struct classifier *self, const struct step *step, struct packet *p)
{
    int next = 0;
    if (self->count > CLASSIFIER_NEAR) {
        while (next >= 0)
            next = classifier_follow(&g_array_index(self->tests, struct classifier_test, next), p);
    } else {
#pragma GCC unroll 16
        for (int i = 0; i < CLASSIFIER_NEAR; i++) {
            if (next == i)
                next = classifier_follow(&self->near[i], p);
            if (next < 0)
                break;
        }
    }
    return ~next ? ~next - 1 : DROP(CLASSIFIER_NO_MATCH);
}

/* Stands for the start of the next pattern, until that is known. */
enum { CLASSIFIER_FAILED = INT32_MAX };

static uint32_t classifier_hex(const char *digits, unsigned width, bool wildcards)
{
    uint32_t word = 0;
    for (unsigned i = 0; i < 2 * width; i++) {
        unsigned nibble = wildcards ? (digits[i] == '?' ? 0 : 15) : MAX(g_ascii_xdigit_value(digits[i]), 0);
        word |= nibble << (i / 2 * 8 + (i % 2 ? 0 : 4));
    }
    return word;
}

/* Appends the tests of "[!]OFFSET/VALUE[%MASK]", and moves *text past it. */
static bool classifier_add_term(GArray *tests, const char **text, GError **error)
{
    const char *term = *text, *at = term + (*term == '!');
    at += strspn(at, " \t");
    size_t digits = strspn(at, "0123456789");
    uint64_t offset = g_ascii_strtoull(at, NULL, 10);
    const char *value = at + digits + (at[digits] == '/');
    size_t length = strspn(value, "0123456789abcdefABCDEF?");
    const char *mask = value[length] == '%' ? value + length + 1 : NULL;
    size_t mask_length = mask ? strspn(mask, "0123456789abcdefABCDEF") : length;
    *text = (mask ? mask : value) + mask_length;
    int shown = (int)MIN(strcspn(term, " \t\r\n"), 60);
    if (!digits || at[digits] != '/' || !length || (**text && !g_ascii_isspace(**text)))
        return fail(error, "expected OFFSET/VALUE or OFFSET/VALUE%%MASK in hexadecimal, not '%.*s'", shown, term);
    if (length % 2 || mask_length != length || offset > PACKET_MAX)
        return fail(error, "'%.*s' needs whole bytes, a mask as long as its value, and an offset in a packet", shown,
                    term);

    unsigned first = tests->len;
    for (unsigned done = 0, width; done < length / 2; done += width) {
        width = length / 2 - done >= 4 ? 4 : length / 2 - done >= 2 ? 2 : 1;
        struct classifier_test test = {offset + done, width, classifier_hex(value + 2 * done, width, true)};
        test.mask &= mask ? classifier_hex(mask + 2 * done, width, false) : UINT32_MAX;
        test.value = classifier_hex(value + 2 * done, width, false) & test.mask;
        g_array_append_val(tests, test);
    }
    for (unsigned i = first; i < tests->len; i++) {
        struct classifier_test *test = &g_array_index(tests, struct classifier_test, i);
        test->yes = *term == '!' && i + 1 == tests->len ? CLASSIFIER_FAILED : (int)i + 1;
        test->no = *term == '!' ? (int)tests->len : CLASSIFIER_FAILED;
    }
    return true;
}

static void classifier_redirect(GArray *tests, unsigned first, int from, int to)
{
    for (unsigned i = first; i < tests->len; i++) {
        struct classifier_test *test = &g_array_index(tests, struct classifier_test, i);
        test->yes = test->yes == from ? to : test->yes;
        test->no = test->no == from ? to : test->no;
    }
}

static bool classifier_add_pattern(struct element *element, const char *text, GError **error)
{
    struct classifier *self = element->state;
    GArray *tests = self->tests = self->tests ?: g_array_new(false, false, sizeof(struct classifier_test));
    unsigned first = tests->len;
    if (strcmp(text, "-") == 0)
        g_array_append_vals(tests, &(struct classifier_test){.yes = first + 1, .no = first + 1}, 1);
    else
        for (; *text; text = skip_blank(text))
            if (!classifier_add_term(tests, &text, error))
                return false;
    classifier_redirect(tests, first, tests->len, ~(int)++self->patterns);
    classifier_redirect(tests, first, CLASSIFIER_FAILED, tests->len);
    return true;
}

static bool classifier_configure(struct element *element, GError **error)
{
    struct classifier *self = element->state;
    if (self->patterns != element->outputs)
        return fail(error, "there are %u patterns, but %u outputs are connected", self->patterns, element->outputs);
    self->count = self->tests->len;
    classifier_redirect(self->tests, 0, self->count, ~0);
    memcpy(self->near, self->tests->data, MIN(self->count, CLASSIFIER_NEAR) * sizeof *self->near);
    return true;
}

static void classifier_cleanup(struct element *element)
{
    g_clear_pointer(&((struct classifier *)element->state)->tests, g_array_unref);
}

KERNEL_ELEMENT(classifier, "Classifier",
    .help = "Sends each packet to the output of the first pattern that its bytes match.",
    .ports = "1/1-", .processing = "h/h",
    .item_help = "PATTERN: terms `OFFSET/VALUE` or `OFFSET/VALUE%MASK` in hexadecimal, all of which must match. `?` is "
                 "any digit, `!` negates a term, and `-` matches everything.",
    REASONS("no match"), FIXED_UNTIL(classifier, tests), PROFILE(.reads = FIELD_ALL, .drops = true),
    .item = classifier_add_pattern, .configure = classifier_configure, .cleanup = classifier_cleanup);
