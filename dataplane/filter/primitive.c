/* What each test of the filter language means. */
#include "filter/primitive.h"

#include <netinet/in.h>

enum { IPV4_HEADER = 20, IPV6_HEADER = 40, TCP_FLAGS_OFFSET = 13, ECN_CE = 3 };

static struct formula *refuse(GError **error, const char *reason)
{
    fail(error, "%s", reason);
    return NULL;
}

static struct formula *protocol_is(int protocol)
{
    if (protocol == PROTOCOL_TCP_OR_UDP)
        return formula_or(protocol_is(IPPROTO_TCP), protocol_is(IPPROTO_UDP));
    return protocol == PROTOCOL_UNSAID || protocol == PROTOCOL_ANY ? formula_constant(true)
                                                                   : formula_fact(FACT_PROTOCOL, protocol);
}

/* Click reads !=, < and <= as the negations of ==, >= and >, and negates after it has joined source and destination.
 * So "port < 1024" asks that of both ports, and "port > 1023" of either. */
static struct formula *apply_negation(const struct primitive *primitive, struct formula *formula)
{
    enum relation relation = primitive->relation;
    return relation == UNEQUAL || relation == LESS || relation == AT_MOST ? formula_not(formula) : formula;
}

static struct formula *compare_unnegated(const struct primitive *primitive, struct header_bits bits)
{
    uint32_t maximum = UINT32_MAX >> (32 - bits.width);
    uint32_t mask = (primitive->has_mask ? primitive->mask : maximum) << bits.shift;
    if (primitive->relation <= UNEQUAL)
        return formula_equal(bits.field, mask, primitive->number << bits.shift);
    uint64_t low = (uint64_t)primitive->number + (primitive->relation == GREATER || primitive->relation == AT_MOST);
    return low > maximum ? formula_constant(false) : formula_range(bits.field, mask, low << bits.shift, UINT32_MAX);
}

static struct formula *compare(const struct primitive *primitive, struct header_bits bits)
{
    return apply_negation(primitive, compare_unnegated(primitive, bits));
}

static bool check_number(const struct primitive *primitive, unsigned width, GError **error)
{
    uint32_t maximum = UINT32_MAX >> (32 - width);
    if (!primitive->has_number)
        return fail(error, "expected a number to compare with");
    if (primitive->has_mask && primitive->mask > maximum)
        return fail(error, "the mask %#x is wider than the field's %u bits", primitive->mask, width);
    if (primitive->relation <= UNEQUAL && primitive->number > maximum)
        return fail(error, "%u is out of range: the field ends at %u", primitive->number, maximum);
    return true;
}

static struct formula *join_sides(const struct primitive *primitive, struct formula *source,
                                  struct formula *destination)
{
    if (primitive->sides == SIDES_SOURCE || primitive->sides == SIDES_DESTINATION) {
        formula_unref(primitive->sides == SIDES_SOURCE ? destination : source);
        return primitive->sides == SIDES_SOURCE ? source : destination;
    }
    return primitive->sides == SIDES_BOTH ? formula_and(source, destination) : formula_or(source, destination);
}

/* Compares in words that are aligned as the IP header is, which follows 14 bytes of Ethernet. */
static struct formula *address_at(const struct address_pattern *address, unsigned offset, unsigned length)
{
    enum filter_layer layer = address->family == FAMILY_ETHER ? FILTER_LINK : FILTER_IP;
    struct formula *formula = formula_constant(true);
    for (unsigned start = 0, end; start < length; start = end) {
        end = MIN(length, start + 4 - (offset + start + (layer == FILTER_LINK ? 2 : 0)) % 4);
        uint32_t value = 0, mask = 0;
        for (unsigned i = start; i < end; i++) {
            value = value << 8 | address->bytes[i];
            mask = mask << 8 | address->mask[i];
        }
        formula = formula_and(formula, formula_equal(header_field(layer, offset + start, end - start), mask, value));
    }
    return formula;
}

static struct formula *address_test(const struct primitive *primitive, GError **error)
{
    static const struct {
        unsigned source, destination, length;
    } layouts[] = {[FAMILY_IPV4] = {12, 16, 4}, [FAMILY_IPV6] = {8, 24, 16}, [FAMILY_ETHER] = {6, 0, 6}};
    enum family family = primitive->address.family;
    if (!family)
        return refuse(error, "expected an address");
    if (primitive->relation > UNEQUAL)
        return refuse(error, "addresses compare only with == and !=");
    struct formula *present = family == FAMILY_ETHER ? formula_present(header_field(FILTER_LINK, 8, 4))
                                                     : formula_fact(family == FAMILY_IPV4 ? FACT_IPV4 : FACT_IPV6, 1);
    struct formula *source = address_at(&primitive->address, layouts[family].source, layouts[family].length);
    struct formula *destination = address_at(&primitive->address, layouts[family].destination, layouts[family].length);
    return apply_negation(primitive, formula_and(present, join_sides(primitive, source, destination)));
}

static struct formula *port_test(const struct primitive *primitive, GError **error)
{
    int protocol = primitive->protocol;
    if (protocol != PROTOCOL_UNSAID && protocol != PROTOCOL_TCP_OR_UDP && protocol != IPPROTO_TCP &&
        protocol != IPPROTO_UDP && protocol != IPPROTO_DCCP && protocol != IPPROTO_SCTP && protocol != IPPROTO_UDPLITE)
        return refuse(error, "this protocol has no ports");
    if (!check_number(primitive, 16, error))
        return NULL;
    struct header_bits source = {header_field(FILTER_TRANSPORT, 0, 2), 0, 16};
    struct header_bits destination = {header_field(FILTER_TRANSPORT, 2, 2), 0, 16};
    struct formula *present = formula_present(primitive->sides == SIDES_SOURCE ? source.field : destination.field);
    if (protocol == PROTOCOL_UNSAID)
        present = formula_and(protocol_is(PROTOCOL_TCP_OR_UDP), present);
    struct formula *ports =
        join_sides(primitive, compare_unnegated(primitive, source), compare_unnegated(primitive, destination));
    return formula_and(present, apply_negation(primitive, ports));
}

static struct formula *tcp_flags_test(const struct primitive *primitive, GError **error)
{
    if (primitive->protocol != PROTOCOL_UNSAID && primitive->protocol != IPPROTO_TCP)
        return refuse(error, "only TCP has flags");
    if (primitive->relation != EQUAL || primitive->has_mask)
        return refuse(error, "a TCP flag takes no operator or mask; write 'not syn' or 'tcp[13] & 18 == 2'");
    if (!check_number(primitive, 8, error))
        return NULL;
    struct filter_field flags = header_field(FILTER_TRANSPORT, TCP_FLAGS_OFFSET, 1);
    return formula_and(formula_and(protocol_is(IPPROTO_TCP), formula_present(flags)),
                       formula_equal(flags, primitive->number, primitive->number));
}

static struct formula *ip_bits_test(const struct primitive *primitive, struct header_bits bits,
                                    enum filter_fact version)
{
    if (!bits.width)
        return formula_constant(false);
    struct formula *present = formula_fact(version, 1);
    if (bits.field.offset + bits.field.bits / 8 > (version == FACT_IPV4 ? IPV4_HEADER : IPV6_HEADER))
        present = formula_and(present, formula_present(bits.field));
    return formula_and(present, compare(primitive, bits));
}

static struct formula *bits_test(const struct primitive *primitive, GError **error)
{
    struct header_bits ipv4 = primitive->bits.ipv4, ipv6 = primitive->bits.ipv6;
    if (!check_number(primitive, MAX(ipv4.width, ipv6.width), error))
        return NULL;
    if (ipv4.width && ipv4.field.layer != FILTER_IP)
        return formula_and(formula_present(ipv4.field), compare(primitive, ipv4));
    return formula_or(ip_bits_test(primitive, ipv4, FACT_IPV4), ip_bits_test(primitive, ipv6, FACT_IPV6));
}

static struct formula *subject_test(struct primitive primitive, GError **error)
{
    bool compares = primitive.has_number || primitive.has_mask || primitive.relation != EQUAL;
    switch (primitive.subject) {
    case SUBJECT_HOST:
    case SUBJECT_NET:
        return address_test(&primitive, error);
    case SUBJECT_PORT:
        return port_test(&primitive, error);
    case SUBJECT_TCP_FLAGS:
        return tcp_flags_test(&primitive, error);
    case SUBJECT_FRAGMENT:
    case SUBJECT_WHOLE:
        return compares ? refuse(error, "'frag' and 'unfrag' take no value")
                        : formula_fact(FACT_FRAGMENT, primitive.subject == SUBJECT_FRAGMENT);
    case SUBJECT_ECT:
    case SUBJECT_CE:
        if (!compares) {
            primitive.has_number = true;
            primitive.number = primitive.subject == SUBJECT_CE ? ECN_CE : 0;
            primitive.relation = primitive.subject == SUBJECT_CE ? EQUAL : UNEQUAL;
        }
        return bits_test(&primitive, error);
    case SUBJECT_BITS:
        return bits_test(&primitive, error);
    default:
        if (!compares && (primitive.protocol != PROTOCOL_UNSAID ||
                          (!primitive.subject && (primitive.family == FAMILY_IPV4 || primitive.family == FAMILY_IPV6))))
            return primitive.protocol == PROTOCOL_UNSAID && primitive.family == FAMILY_IPV4 ? formula_fact(FACT_IPV4, 1)
                                                                                            : formula_constant(true);
        if (!primitive.subject)
            return refuse(error, "expected a field, such as 'host', 'port' or 'ttl'");
        return check_number(&primitive, 8, error)
                   ? compare(&primitive, (struct header_bits){fact_field(FACT_PROTOCOL), 0, 8})
                   : NULL;
    }
}

struct formula *primitive_formula(const struct primitive *primitive, GError **error)
{
    struct formula *test = subject_test(*primitive, error);
    if (!test)
        return NULL;
    /* "ip" is an optional word in Click, as in "ip proto tcp", so unlike "ip6" it does not narrow a test. */
    if (primitive->family == FAMILY_IPV6)
        test = formula_and(formula_fact(FACT_IPV6, 1), test);
    return formula_and(protocol_is(primitive->protocol), test);
}
