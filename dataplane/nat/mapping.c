/* A mapping's life: how it is made, found, moved and ended. */
#include "nat/rewriter.h"
#include "nat/sequence.h"

int rewriter_decline(const struct rewriter *self, unsigned input)
{
    const struct input_spec *spec = &self->specs[input];
    return spec->kind == INPUT_PASS ? spec->rule.outputs[0] : DROP(REWRITER_UNTRANSLATABLE);
}

static bool takes(const struct rewriter *self, const struct flow_visit *visit)
{
    if (visit->layout.kind != FLOW_PORTS || visit->key.version != 4)
        return false;
    switch (self->kind) {
    case REWRITER_IP:
        return visit->protocol == IPPROTO_TCP || visit->protocol == IPPROTO_UDP;
    case REWRITER_TCP:
        return visit->protocol == IPPROTO_TCP;
    case REWRITER_UDP:
        return visit->protocol == IPPROTO_TCP || visit->protocol == IPPROTO_UDP || visit->protocol == IPPROTO_DCCP;
    case REWRITER_PING:
        return visit->key.echo == FLOW_ECHO_REQUEST;
    default:
        return true;
    }
}

static const struct pattern_rule *choose_rule(struct rewriter *self, const struct input_spec *spec,
                                              struct flow_visit *visit, struct flow_key *to)
{
    unsigned attempts = spec->kind == INPUT_MAPPER && !spec->mapper->by_source ? spec->mapper->rules->len : 1;
    while (attempts-- > 0) {
        const struct pattern_rule *rule =
            spec->kind == INPUT_MAPPER ? mapper_choose(spec->mapper, visit->key.source.ip) : &spec->rule;
        if (rewriter_choose(self, rule->pattern, visit, to))
            return rule;
    }
    return NULL;
}

int rewriter_admit(struct rewriter *self, unsigned input, struct flow_visit *visit, uint8_t reply_anno)
{
    struct input_spec *spec = &self->specs[input];
    if (!takes(self, visit))
        return rewriter_decline(self, input);
    if (spec->kind == INPUT_PASS)
        return spec->rule.outputs[0];
    if (spec->kind == INPUT_DROP || !flow_can_start(visit))
        return DROP(REWRITER_UNMAPPED);

    struct flow_key to;
    const struct pattern_rule *rule = choose_rule(self, spec, visit, &to);
    bool tcp = self->kind <= REWRITER_TCP && visit->protocol == IPPROTO_TCP;
    bool has_room = rule && rewriter_make_room(self, visit, tcp ? AGE_TCP_OPENING : AGE_DATAGRAM);
    struct mapping *mapping = has_room ? flow_create_translated(visit, &to) : NULL;
    if (!mapping) {
        self->failures++;
        return DROP(rule ? REWRITER_FULL : REWRITER_NO_PORT);
    }
    memcpy(mapping->outputs, rule->outputs, sizeof mapping->outputs);
    mapping->input = input;
    mapping->aggregate = self->next_aggregate++;
    mapping->progress = tcp ? MAPPING_TCP : 0;
    mapping->reply_anno = reply_anno;
    spec->mappings++;
    return 0;
}

struct flow_key rewriter_target(const struct flow_visit *visit, const struct flow_key *key, bool backward)
{
    const struct rewriter *self = visit->function->shared;
    struct flow_key mapped = flow_key_of(self->flows->table, flow_ref_after(visit->state, visit->ref, backward));
    if (self->kind < REWRITER_ADDRESS)
        return mapped;
    struct flow_key to = *key;
    if (self->kind == REWRITER_PAIR || !backward)
        to.source = mapped.source;
    if (self->kind == REWRITER_PAIR || backward)
        to.destination = mapped.destination;
    return to;
}

static void enter_by_address(struct rewriter *self, const struct flow_key *key, struct flow_visit *visit)
{
    /* As a source, then as the destination of a reply, and if it is neither, as a source that may get a mapping. */
    for (unsigned attempt = 0;; attempt++) {
        struct flow_key bare;
        flow_key_set_words(&bare, rewriter_bare_words(self, key->source.ip, key->destination.ip, attempt == 1));
        flow_enter_key(visit, self->flows, &bare, flow_now());
        if (visit->state || attempt == 2 || self->kind == REWRITER_PAIR)
            return;
        flow_leave(visit);
    }
}

struct mapping *rewriter_enter(struct rewriter *self, const struct flow_key *key, struct flow_visit *visit,
                               struct flow_key *to, bool *backward)
{
    if (self->kind >= REWRITER_ADDRESS)
        enter_by_address(self, key, visit);
    else
        flow_enter_key(visit, self->flows, key, flow_now());
    enum flow_side side = visit->state ? flow_side(visit->state, visit->ref) : FLOW_NEITHER;
    if (side == FLOW_NEITHER)
        return NULL;
    *backward = side == FLOW_BACKWARD;
    *to = rewriter_target(visit, key, *backward);
    return visit->state;
}

static uint32_t lifetime(const void *shared, const void *state)
{
    return ((const struct rewriter *)shared)->lifetimes[mapping_age(state)];
}

static void release(void *shared, void *state, struct flow *flow)
{
    struct rewriter *self = shared;
    struct mapping *mapping = state;
    self->specs[mapping->input].mappings--;
    rewriter_dequeue(self, flow, mapping);
    if (mapping->shifted)
        g_free(mapping_extra(self, flow)->shifts);
    if (self->crowds) {
        const struct flow_table *table = self->flows->table;
        struct flow_key to = flow_key_of(table, flow_ref_after(state, flow_ref_of(table, flow), false));
        rewriter_forget_port(self, &to);
    }
}

static void export(void *shared, const void *state, const struct flow *flow, GByteArray *bytes)
{
    struct mapping mapping = *(const struct mapping *)state;
    mapping.queue = 0;
    g_byte_array_append(bytes, (const uint8_t *)&mapping, sizeof mapping);
    if (mapping.shifted)
        g_byte_array_append(bytes, (const uint8_t *)mapping_extra(shared, flow)->shifts,
                            sizeof(struct sequence_shifts));
}

static bool import(void *shared, void *state, struct flow *flow, const uint8_t *bytes, size_t size, unsigned version)
{
    struct rewriter *self = shared;
    struct mapping *mapping = state;
    if (version != rewriter_flow.version || size < sizeof *mapping || bytes[offsetof(struct mapping, shifted)] > 1)
        return false;
    memcpy(mapping, bytes, sizeof *mapping);
    if (size != sizeof *mapping + mapping->shifted * sizeof(struct sequence_shifts) || mapping->queue ||
        !flow_translation_fits(state, flow) || mapping->input >= self->inputs ||
        MAX(mapping->outputs[0], mapping->outputs[1]) >= self->outputs)
        return false;
    if (mapping->shifted)
        mapping_extra(self, flow)->shifts = g_memdup2(bytes + sizeof *mapping, sizeof(struct sequence_shifts));
    if (self->evicts)
        rewriter_enqueue(self, flow, mapping, flow->last_seen);
    self->specs[mapping->input].mappings++;
    return true;
}

static void divide(void *shared, struct flow_share share)
{
    ((struct rewriter *)shared)->share = share;
}

const struct flow_class rewriter_flow = {
    .name = "IPRewriter",
    .version = 1,
    .size = sizeof(struct mapping),
    .rewrites = true,
    .timeout = lifetime,
    .release = release,
    .export = export,
    .import = import,
    .sharing = FLOW_SHARED_DIVIDED,
    .divide = divide,
};
