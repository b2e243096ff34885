#include <inttypes.h>

#include "nat/rewriter.h"

enum { ANY_PROTOCOL = 0, ALL_INPUTS = -1 };

static void print_tuple(GString *out, const struct rewriter *self, flow_ref ref, bool backward)
{
    struct flow_key key = flow_key_of(self->flows->table, ref);
    char source[ADDRESS_TEXT], destination[ADDRESS_TEXT];
    format_ip(key.source.ip, source);
    format_ip(key.destination.ip, destination);
    if (self->kind == REWRITER_ADDRESS)
        g_string_append(out, backward ? destination : source);
    else if (self->kind == REWRITER_PAIR)
        g_string_append_printf(out, "(%s, %s)", source, destination);
    else if (self->kind == REWRITER_PING)
        g_string_append_printf(out, "(%s, %s, %u)", source, destination, be16(key.source_port | key.destination_port));
    else
        g_string_append_printf(out, "(%s, %u, %s, %u)", source, be16(key.source_port), destination,
                               be16(key.destination_port));
}

static void print_mapping(GString *out, const struct rewriter *self, const struct flow *flow, bool backward)
{
    const struct mapping *mapping = flow_state(self->flows, flow);
    flow_ref ref = flow_ref_of(self->flows->table, flow);
    int64_t left = (int64_t)self->lifetimes[mapping_age(mapping)] - flow_idle(flow, flow_now());
    print_tuple(out, self, flow_ref_before(&mapping->translation, ref, backward), backward);
    g_string_append(out, " => ");
    print_tuple(out, self, flow_ref_after(&mapping->translation, ref, backward), backward);
    g_string_append_printf(out, backward ? " [%u *%u] i%u exp%" PRId64 "\n" : " [*%u %u] i%u exp%" PRId64 "\n",
                           mapping->outputs[0], mapping->outputs[1], mapping->input, (left + 500) / 1000);
}

static bool read_table(struct call *call)
{
    const struct rewriter *self = call->state;
    struct flow_table *table = self->flows->table;
    for (struct flow *flow = NULL; (flow = flow_next(table, flow));) {
        if (!flow_expire(table, flow, flow_now()) || !flow_state(self->flows, flow))
            continue;
        size_t wanted = call->handler->which;
        if (wanted != ANY_PROTOCOL && wanted != flow_key_of(table, flow_ref_of(table, flow)).protocol)
            continue;
        print_mapping(call->out, self, flow, false);
        print_mapping(call->out, self, flow, true);
    }
    return true;
}

static bool read_lookup(struct call *call)
{
    struct rewriter *self = call->state;
    struct scope scope = element_scope(call->element);
    g_auto(GStrv) words = split_words(call->text);
    uint8_t protocol = call->handler->which ? call->handler->which : self->kind == REWRITER_TCP ? PROTO_TCP : PROTO_UDP;
    struct flow_key key = {.source.halves = {0}, .destination.halves = {0}, .protocol = protocol, .version = 4}, to;
    if (g_strv_length(words) != 4)
        return fail(call->error, "expected 'SADDR SPORT DADDR DPORT'");
    if (!parse_ip(words[0], scope, &key.source.ip, call->error) ||
        !parse_port(words[1], scope, protocol, &key.source_port, call->error) ||
        !parse_ip(words[2], scope, &key.destination.ip, call->error) ||
        !parse_port(words[3], scope, protocol, &key.destination_port, call->error))
        return false;
    key.source_port = be16(key.source_port);
    key.destination_port = be16(key.destination_port);
    if (self->kind == REWRITER_PING)
        key.protocol = PROTO_ICMP, key.echo = key.destination_port ? FLOW_ECHO_REPLY : FLOW_ECHO_REQUEST;

    struct flow_visit visit;
    bool backward;
    char source[ADDRESS_TEXT], destination[ADDRESS_TEXT];
    if (rewriter_enter(self, &key, &visit, &to, &backward))
        reply(call, "%s %u %s %u", format_ip(to.source.ip, source), be16(to.source_port),
              format_ip(to.destination.ip, destination), be16(to.destination_port));
    visit.state = NULL;
    flow_leave(&visit);
    return true;
}

static bool read_patterns(struct call *call)
{
    const struct rewriter *self = call->state;
    for (unsigned i = 0; i < self->inputs; i++)
        if (call->handler->which == i || call->handler->which == (size_t)ALL_INPUTS)
            input_spec_format(&self->specs[i], call->out);
    return true;
}

static bool remove_mappings(struct call *call)
{
    const struct rewriter *self = call->state;
    for (struct flow *flow = NULL; (flow = flow_next(self->flows->table, flow));) {
        const struct mapping *mapping = flow_state(self->flows, flow);
        if (mapping && (call->handler->which == mapping->input || call->handler->which == (size_t)ALL_INPUTS))
            flow_remove(self->flows->table, flow);
    }
    return true;
}

static bool write_pattern(struct call *call)
{
    const struct rewriter *self = call->state;
    struct input_spec spec;
    if (!input_spec_parse(call->element, call->text, &spec, call->error))
        return false;
    remove_mappings(call);
    pattern_release(self->specs[call->handler->which].rule.pattern);
    self->specs[call->handler->which] = spec;
    return true;
}

void rewriter_add_pattern_handlers(struct element *element)
{
    for (unsigned i = 0; i < element->inputs; i++) {
        g_autofree char *name = g_strdup_printf("pattern%u", i);
        element_add_handler(
            element, &(struct handler)READ_WRITE(name, read_patterns, write_pattern,
                                                 "That input's specification. Writing it ends the input's mappings.",
                                                 .which = i));
    }
}

static bool read_table_size(struct call *call)
{
    return reply(call, "%u", ((const struct rewriter *)call->state)->flows->count);
}

static bool read_size(struct call *call)
{
    return reply(call, "%u", rewriter_group_size(call->state));
}

static bool read_capacity(struct call *call)
{
    return reply(call, "%u", ((const struct rewriter *)call->state)->leader->limit);
}

static bool write_capacity(struct call *call)
{
    uint64_t limit;
    if (!parse_unsigned(call->text, REWRITER_UNLIMITED, &limit, call->error))
        return false;
    rewriter_set_limit(call->state, limit);
    return true;
}

#define COMMON_HANDLERS                                                                                              \
    READ("table_size", read_table_size, "The number of mappings."),                                                  \
        READ("nmappings", read_table_size, "The same as table_size."),                                               \
        READ("size", read_size, "The mappings of all rewriters that share this MAPPING_CAPACITY."),                  \
        READ_WRITE("capacity", read_capacity, write_capacity, "The MAPPING_CAPACITY. Lowering it evicts mappings."), \
        FIELD("mapping_failures", rewriter, failures, arg_unsigned, READABLE,                                        \
              "Packets that found no port or no room."),                                                             \
        READ("patterns", read_patterns,                                                                              \
             "Each input's specification, and its number of mappings. pattern0, pattern1 "                           \
             "and so on are one each, and can be written.",                                                          \
             .which = ALL_INPUTS),                                                                                   \
        WRITE("clear", remove_mappings, "Ends all mappings.", .which = ALL_INPUTS)

#define LOOKUP(name, protocol)                                                                               \
    READ(name, read_lookup, "What the parameter 'SADDR SPORT DADDR DPORT' is mapped to.", .which = protocol, \
         .parameter = true)

const struct handler rewriter_handlers[] = {
    READ("table", read_table, "The mappings, a line for each direction."),
    READ("mappings", read_table, "The same as table."),
    LOOKUP("lookup", ANY_PROTOCOL),
    COMMON_HANDLERS,
    {0},
};

const struct handler ip_rewriter_handlers[] = {
    READ("tcp_table", read_table, "The TCP mappings, a line for each direction.", .which = PROTO_TCP),
    READ("udp_table", read_table, "The UDP mappings.", .which = PROTO_UDP),
    READ("tcp_mappings", read_table, "The same as tcp_table.", .which = PROTO_TCP),
    READ("udp_mappings", read_table, "The same as udp_table.", .which = PROTO_UDP),
    LOOKUP("tcp_lookup", PROTO_TCP),
    LOOKUP("udp_lookup", PROTO_UDP),
    COMMON_HANDLERS,
    {0},
};
