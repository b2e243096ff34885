/* Reads one test of a pattern. Click lets most of its words be left out, so the value often decides what is tested. */
#include <netinet/in.h>
#include <string.h>

#include "elements/icmp/names.h"
#include "filter/pattern.h"

enum { FARTHEST_OFFSET = 8191 };

static bool read_sides(struct pattern_reader *reader, enum sides *sides)
{
    if (pattern_accept(reader, "dst", "dest")) {
        *sides = SIDES_DESTINATION;
        return true;
    }
    if (!pattern_accept(reader, "src", NULL))
        return false;
    *sides = SIDES_SOURCE;
    char **words = reader->words;
    bool both = word_is(words[0], "and", "&&");
    if ((both || word_is(words[0], "or", "||")) && word_is(words[1], "dst", "dest")) {
        *sides = both ? SIDES_BOTH : SIDES_EITHER;
        reader->words += 2;
    }
    return true;
}

static bool read_qualifiers(struct pattern_reader *reader, struct primitive *test, bool *negated, GError **error)
{
    for (const char *word; (word = *reader->words);) {
        struct primitive before = *test;
        bool repeated = false;
        if (read_sides(reader, &test->sides)) {
            repeated = before.sides;
        } else if (primitive_subject(word, test)) {
            repeated = before.subject;
            reader->words++;
        } else if (primitive_protocol(word, &test->protocol)) {
            repeated = before.protocol != PROTOCOL_UNSAID && before.protocol != test->protocol;
            reader->words++;
        } else if (!test->family && (pattern_accept(reader, "ip", "ip6") || pattern_accept(reader, "ether", NULL))) {
            test->family = word_is(word, "ip", NULL)    ? FAMILY_IPV4
                           : word_is(word, "ip6", NULL) ? FAMILY_IPV6
                                                        : FAMILY_ETHER;
        } else if (pattern_accept(reader, "not", "!")) {
            *negated = !*negated;
        } else {
            break;
        }
        if (repeated)
            return fail(error, "'%s' conflicts with an earlier word of the same test; is an 'and' missing?", word);
    }
    return true;
}

/* [OFFSET], [OFFSET:LENGTH] or [FIRST,LAST], after the opening bracket. */
static bool read_brackets(struct pattern_reader *reader, struct primitive *test, GError **error)
{
    g_autoptr(GString) inside = g_string_new("");
    while (!pattern_accept(reader, "]", NULL)) {
        if (!*reader->words)
            return fail(error, "expected ']' before the end of the pattern");
        g_string_append(inside, *reader->words++);
    }
    g_auto(GStrv) parts = g_strsplit_set(inside->str, ":,", 2);
    uint64_t offset, length = 1;
    if (!parse_unsigned(parts[0] ? parts[0] : "", FARTHEST_OFFSET, &offset, error) ||
        (parts[1] && !parse_unsigned(parts[1], UINT16_MAX, &length, error)))
        return false;
    if (strchr(inside->str, ','))
        length += 1 - offset;
    if (length < 1 || length > 4)
        return fail(error, "[%s] must cover 1 to 4 bytes", inside->str);
    enum filter_layer layer = test->protocol != PROTOCOL_UNSAID ? FILTER_TRANSPORT
                              : test->family == FAMILY_ETHER    ? FILTER_LINK
                                                                : FILTER_IP;
    struct header_bits bits = {header_field(layer, offset, length), 0, 8 * length};
    test->subject = SUBJECT_BITS;
    *(layer == FILTER_IP && test->family == FAMILY_IPV6 ? &test->bits.ipv6 : &test->bits.ipv4) = bits;
    return true;
}

static bool read_relation(struct pattern_reader *reader, enum relation *relation)
{
    static const char *const operators[] = {[EQUAL] = "==",    [UNEQUAL] = "!=", [GREATER] = ">",
                                            [AT_LEAST] = ">=", [LESS] = "<",     [AT_MOST] = "<="};
    for (size_t i = 0; i < G_N_ELEMENTS(operators); i++) {
        if (pattern_accept(reader, operators[i], i == EQUAL ? "=" : NULL)) {
            *relation = i;
            return true;
        }
    }
    return false;
}

static bool is_icmp_type(const struct primitive *test)
{
    return test->subject == SUBJECT_BITS && test->protocol == IPPROTO_ICMP;
}

static bool take_number(struct primitive *test, uint32_t number)
{
    test->has_number = true;
    test->number = number;
    return true;
}

/* A protocol, port, TCP flag or ICMP type by name. Sets *error only if the name is ambiguous. */
static bool take_name(const char *word, struct scope scope, struct primitive *test, GError **error)
{
    bool open = !test->subject;
    uint32_t number;
    int protocol;
    if (test->subject == SUBJECT_PROTOCOL && primitive_protocol(word, &protocol) && protocol <= UINT8_MAX)
        return take_number(test, protocol);
    if ((open || test->subject == SUBJECT_TCP_FLAGS) && primitive_tcp_flag(word, &number)) {
        test->subject = SUBJECT_TCP_FLAGS;
        return take_number(test, number);
    }
    bool unsaid = test->protocol == PROTOCOL_UNSAID, icmp = test->protocol == IPPROTO_ICMP;
    uint16_t port;
    uint8_t type;
    bool is_port = (open || test->subject == SUBJECT_PORT) && !icmp &&
                   ((test->protocol != IPPROTO_UDP && parse_port(word, scope, IPPROTO_TCP, &port, NULL)) ||
                    (test->protocol != IPPROTO_TCP && parse_port(word, scope, IPPROTO_UDP, &port, NULL)));
    if (((open && (unsaid || icmp)) || is_icmp_type(test)) && parse_icmp_type(word, &type, NULL)) {
        if (is_port)
            return fail(error, "'%s' is ambiguous; write 'port %s' or 'icmp type %s'", word, word, word);
        primitive_subject("type", test);
        return take_number(test, type);
    }
    if (is_port)
        test->subject = SUBJECT_PORT;
    return is_port && take_number(test, port);
}

static bool take_address(const char *word, struct scope scope, struct primitive *test)
{
    if (test->subject > SUBJECT_NET)
        return false;
    test->address.family = test->family;
    if (!primitive_address(word, scope, test->subject == SUBJECT_NET, &test->address))
        return false;
    test->subject = SUBJECT_HOST;
    return true;
}

static bool is_connective(const char *word)
{
    return !word || (!g_ascii_isalnum(*word) && !g_str_has_prefix(word, "::") && !strchr("_@", *word)) ||
           word_is(word, "and", "or") || word_is(word, "not", NULL) || word_is(word, "true", "false");
}

/* Leaves the word alone if it is no value for this test, since it may start the next one. */
static bool read_value(struct pattern_reader *reader, struct primitive *test, GError **error)
{
    const char *word = *reader->words;
    if (is_connective(word))
        return true;
    g_autoptr(GError) ambiguity = NULL;
    uint64_t number;
    if (parse_unsigned(word, UINT32_MAX, &number, NULL)) {
        take_number(test, number);
    } else if (!(g_ascii_isalpha(*word) && take_name(word, reader->scope, test, &ambiguity))) {
        if (ambiguity)
            return fail(error, "%s", ambiguity->message);
        if (!take_address(word, reader->scope, test))
            return true;
    }
    reader->words++;
    return true;
}

static bool apply_mask(const char *word, struct scope scope, struct primitive *test, GError **error)
{
    uint64_t number;
    bool numeric = parse_unsigned(word, UINT32_MAX, &number, NULL);
    struct address_pattern mask = {test->address.family};
    if (numeric && !test->address.family) {
        test->has_mask = true;
        test->mask = number;
    } else if (numeric && test->address.family == FAMILY_IPV4) {
        memcpy(test->address.mask, &(uint32_t){htonl(number)}, sizeof(uint32_t));
    } else if (mask.family && primitive_address(word, scope, false, &mask) && mask.family == test->address.family) {
        memcpy(test->address.mask, mask.bytes, sizeof mask.bytes);
    } else {
        return fail(error, "'%.80s' is not a mask for this field", word);
    }
    return true;
}

static void inherit(struct primitive *test, const struct primitive *previous)
{
    if (!test->subject && (previous->subject == SUBJECT_PORT || previous->subject == SUBJECT_BITS ||
                           previous->subject == SUBJECT_PROTOCOL)) {
        test->subject = previous->subject;
        test->bits = previous->bits;
        test->family = previous->family;
    }
    if (test->subject == SUBJECT_PORT || (test->subject == SUBJECT_BITS && test->protocol == PROTOCOL_UNSAID))
        test->protocol = previous->protocol;
    test->sides = previous->sides;
}

static bool read_primitive(struct pattern_reader *reader, struct primitive *test, bool *negated, GError **error)
{
    char **start = reader->words;
    if (!read_qualifiers(reader, test, negated, error))
        return false;
    bool qualified = reader->words > start;
    if (qualified && !test->subject && pattern_accept(reader, "[", NULL) && !read_brackets(reader, test, error))
        return false;
    const char *mask = pattern_accept(reader, "&", NULL) && *reader->words ? *reader->words++ : NULL;
    bool has_operator = read_relation(reader, &test->relation);
    if (!read_value(reader, test, error))
        return false;
    if (test->address.family && word_is(reader->words[0], "mask", NULL) && reader->words[1]) {
        mask = reader->words[1];
        reader->words += 2;
    }
    bool has_value = test->has_number || test->address.family;
    bool complete_alone = qualified && !test->sides && !has_operator && !mask &&
                          (test->subject == SUBJECT_NONE || test->subject == SUBJECT_PROTOCOL ||
                           (test->subject >= SUBJECT_FRAGMENT && test->subject <= SUBJECT_CE));
    const char *next = *reader->words;
    if (!has_value && !complete_alone && next && (!is_connective(next) || reader->words == start)) {
        fail(error, "cannot read '%.80s' as a keyword, or as a value of this test", next);
        return primitive_suggest(next, error);
    }
    if (!has_value && (has_operator || word_is(reader->words[-1], "&", NULL)))
        return fail(error, "expected a value after '%s'", reader->words[-1]);
    if (mask && !has_value) {
        /* A mask alone asks whether any of its bits is set. */
        test->relation = UNEQUAL;
        take_number(test, 0);
    }
    if (!qualified)
        inherit(test, &reader->previous);
    return !mask || apply_mask(mask, reader->scope, test, error);
}

struct formula *pattern_read_test(struct pattern_reader *reader, GError **error)
{
    struct primitive test = {.protocol = PROTOCOL_UNSAID};
    bool negated = false;
    struct formula *formula = read_primitive(reader, &test, &negated, error) ? primitive_formula(&test, error) : NULL;
    reader->previous = test;
    if (!test.subject)
        reader->previous.subject = SUBJECT_PROTOCOL;
    return formula && negated ? formula_not(formula) : formula;
}
