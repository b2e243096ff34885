/* A cluster's traffic, damaged between real members while flows start, migrate, expire and are recovered.
 *
 * The first byte chooses the chain and the settings. Then come edits and frames from outside, each of which
 * ends with "~~~~". Most edits act behind the authentication, as a member that has the key but a fault would. */
#include <sys/prctl.h>

#include "actor/member.h"
#include "flow/function.h"
#include "fuzz/rig.h"

/* Below these, a place is a type of message, as its receiver gets it. */
enum { SEALED = 40, FRAME_HEADER, STATE, OUTSIDE, PLACES };
enum { FLIP, OVERWRITE, INSERT, CUT, LOSE, REPEAT, RETYPE, MISATTRIBUTE, ACTIONS };
enum { MOST_EDITS = 16, MEMBERS = 5, TICKS = 5, CLIENTS = 4 };

struct edit {
    struct {
        uint8_t place, turn, action, offset[2];
    } at;
    const uint8_t *bytes;
    size_t size;
};

struct fate {
    unsigned copies, type, from;
};

static const char *const names[MEMBERS] = {"s0", "s1", "r0", "r1", "r2"};
static struct edit edits[MOST_EDITS];
static unsigned edit_count, turns[PLACES];

/* What the fuzzer stands in for. */
static struct actor_role roles[2];
static const struct actor_role *real_roles[2];
static struct flow_class classes[FLOW_MOST_FUNCTIONS];
static const struct flow_class *real_classes[FLOW_MOST_FUNCTIONS];
static typeof(((struct actor_host *)NULL)->send) real_send;
static struct member *members[MEMBERS];
static struct flow_table *first_table; /* runtime 0's, whose exports are damaged */

static void apply(const struct edit *edit, GByteArray *bytes, size_t start, struct fate *fate)
{
    size_t offset = start + (edit->at.offset[0] | edit->at.offset[1] << 8) % (bytes->len - start + 1);
    size_t after = bytes->len - offset;
    switch (edit->at.action % ACTIONS) {
    case FLIP:
    case OVERWRITE:
        for (size_t i = 0; i < MIN(edit->size, after); i++)
            bytes->data[offset + i] =
                edit->bytes[i] ^ (edit->at.action % ACTIONS == FLIP ? bytes->data[offset + i] : 0);
        break;
    case INSERT:
        g_byte_array_set_size(bytes, bytes->len + edit->size);
        memmove(bytes->data + offset + edit->size, bytes->data + offset, after);
        memcpy(bytes->data + offset, edit->bytes, edit->size);
        break;
    case CUT:
        g_byte_array_set_size(bytes, offset);
        break;
    case LOSE:
    case REPEAT:
        fate->copies = edit->at.action % ACTIONS == LOSE ? 0 : 2;
        break;
    case RETYPE:
        fate->type = edit->at.offset[0];
        break;
    default:
        fate->from = members[edit->at.offset[0] % MEMBERS]->seal.own;
    }
}

static void damage(unsigned place, GByteArray *bytes, size_t start, struct fate *fate)
{
    /* Most kinds of message come only a few times, so an edit for a late turn would do nothing. */
    unsigned turn = turns[place]++, period = place == SEALED || place == FRAME_HEADER ? UINT8_MAX : 4;
    for (const struct edit *edit = edits; edit < edits + edit_count; edit++)
        if (edit->at.place % PLACES == place && edit->at.turn % period == turn % period)
            apply(edit, bytes, start, fate);
}

static GByteArray *damaged(unsigned place, const void *bytes, size_t size, struct fate *fate)
{
    GByteArray *copy = g_byte_array_append(g_byte_array_sized_new(size + 1), bytes, size);
    damage(place, copy, 0, fate);
    return copy;
}

static bool handle(struct actor_node *node, unsigned from, unsigned type, struct byte_reader body)
{
    struct fate fate = {1, type, from};
    g_autoptr(GByteArray) bytes = damaged(type % SEALED, body.next, body.end - body.next, &fate);
    /* A buffer that ends with the message shows a read past it. */
    g_autofree uint8_t *exact = memcpy((uint8_t *)g_malloc(bytes->len + 1) + 1, bytes->data, bytes->len) - 1;
    body = (struct byte_reader){exact + 1, exact + 1 + bytes->len};
    bool done = true;
    for (unsigned i = 0; i < fate.copies && actor_may_say(node, fate.from, fate.type); i++)
        done = real_roles[node->role - roles]->handle(node, fate.from, fate.type, body);
    return done;
}

static void send_frame(void *data, unsigned to, const struct actor_frame *frame, struct byte_reader body)
{
    struct fate fate = {1};
    g_autoptr(GByteArray) bytes = damaged(FRAME_HEADER, frame, sizeof *frame, &fate);
    struct actor_frame header = *frame;
    memcpy(&header, bytes->data, MIN(bytes->len, sizeof header));
    for (unsigned i = 0; i < fate.copies; i++)
        real_send(data, to, &header, body);
}

/* Here the sizes around the state are still to be written, so what is damaged gets as far as the `import` hook. */
static void export(void *shared, const void *state, const struct flow *flow, GByteArray *bytes)
{
    unsigned index = 0;
    while (first_table->functions[index]->offset != (const uint8_t *)state - (const uint8_t *)flow)
        index++;
    size_t start = bytes->len;
    if (real_classes[index]->export)
        real_classes[index]->export(shared, state, flow, bytes);
    else
        g_byte_array_append(bytes, state, real_classes[index]->size);
    damage(STATE, bytes, start, &(struct fate){0});
}

struct lossy_link {
    bool unused;
};

static void push(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        struct fate fate = {1};
        g_autoptr(GByteArray) bytes = damaged(SEALED, packet_open(mbufs[i]).data, mbufs[i]->data_len, &fate);
        member_consume(&mbufs[i], 1);
        for (struct rte_mbuf *mbuf; fate.copies-- && (mbuf = packet_new(bytes->data, bytes->len));)
            element_push(element, 0, &mbuf, 1);
    }
}

ELEMENT(lossy_link, "Link", .help = "Applies the fuzzer's edits to sealed frames.", .push = push);

#define NAT "IPRewriter(pattern 192.0.2.1 1024-65535 - - 0 0, MAPPING_CAPACITY 6)"
#define RULE "alert tcp any any -> any any (file_data; content:\"hello\"; flowbits:set,seen; sid:1;)"

/* The last three are slow to load, so each is kept apart. */
static const char *const chains[] = {
    "TrafficShaper(1Gbps) -> " NAT " -> IPRewriter(pattern - - 172.16.0.2 - 0 0)",
    "nat :: " NAT " -> FTPPortMapper(nat, nat, 0)",
    "HTTPParser",
    "MPTCPAffinity -> Deduplicate",
    "Null",
    "IPFilter(allow all, CONNTRACK true)",
    "LoadBalancer(172.16.0.2, METHOD ecmp)",
    "IDS(QUIET true, WINDOW 64, RULE '" RULE "')",
};

/* At the usual rate, most frames would be heartbeats. */
#define ALL "KEY_FILE key, CAPACITY 32, MTU 400, TIMEOUT 20ms, HEARTBEAT 29ms"

static const char cluster[] =
    "Idle -> paths :: Tee;"
    "link :: Link -> wire :: Classifier(5/20, 5/21, 5/00, 5/01, -);"
    "wire[0] -> s0 :: ActorSwitch(0, " ALL ") -> link; wire[1] -> s1 :: ActorSwitch(1, " ALL ") -> link;"
    "paths[0] -> MarkIPHeader(14) -> [1] s0 [1] -> Discard; paths[1] -> MarkIPHeader(14) -> [1] s1 [1] -> Discard;"
    "elementclass Chain { input -> first :: Monitor -> %s -> output }"
    "wire[2] -> r0 :: ActorRuntime(0, BATCH %u, " ALL ") -> link; r0[1] -> c0 :: Chain -> [1] r0;"
    "wire[3] -> r1 :: ActorRuntime(1, " ALL ") -> link; r1[1] -> c1 :: Chain -> [1] r1;"
    "wire[4] -> r2 :: ActorRuntime(2, " ALL ") -> link; r2[1] -> c2 :: Chain -> [1] r2;";

static void stand_in(struct router *router)
{
    for (unsigned i = 0; i < MEMBERS; i++) {
        members[i] = router_find(router->root, names[i], NULL)->state;
        struct actor_node *node = members[i]->node;
        bool is_switch = members[i]->seal.own >= ACTOR_RUNTIMES;
        real_roles[is_switch] = node->role;
        roles[is_switch] = *node->role;
        roles[is_switch].handle = handle;
        node->role = &roles[is_switch];
        real_send = node->host.send;
        node->host.send = send_frame;
    }
    first_table = flow_function_of(router_find(router->root, "c0/first", NULL))->table;
    for (unsigned i = 0; i < first_table->function_count; i++) {
        classes[i] = *(real_classes[i] = first_table->functions[i]->class);
        classes[i].export = export;
        first_table->functions[i]->class = &classes[i];
    }
}

/* A call may be refused, after what the damage has done. */
static void call(unsigned member, const char *handler, const char *value)
{
    struct element *element = members[member]->element;
    handler_write((struct handler_target){element, element_handler(element, handler)}, value, NULL);
}

static void publish(unsigned epoch, unsigned absent, const char *drained)
{
    g_autoptr(GString) view = g_string_new(NULL);
    g_string_printf(view, "%u %s", epoch, drained);
    for (unsigned i = 0; i < MEMBERS; i++) {
        struct element *element = members[i]->element;
        if (i != absent)
            handler_read((struct handler_target){element, element_handler(element, "member")}, "",
                         g_string_append_c(view, ' '), NULL);
    }
    for (unsigned i = 0; i < MEMBERS; i++)
        call(i, "cluster", view->str);
}

/* A part of the frames from outside, so that flows move in the middle of their conversations. */
static void carry_on(struct router *router, unsigned stage, unsigned stages)
{
    uint8_t udp[60] = {[12] = 8, 0, 0x45, [17] = 46, [22] = 64, 17, [26] = 10, 0, 0, 2, 10, 9, 9, 9, [39] = 26};
    for (udp[35] = 1; udp[35] <= CLIENTS; udp[35]++)
        rig_send(router, udp[35], udp, sizeof udp, 0);
    for (const struct edit *edit = edits; edit < edits + edit_count; edit++) {
        if (edit->at.place % PLACES != OUTSIDE || edit->at.turn % stages != stage)
            continue;
        g_autofree uint8_t *frame = g_memdup2(edit->bytes, edit->size);
        rig_mend_length(frame, edit->size);
        rig_send(router, edit->at.action, frame, edit->size, 0);
    }
    for (unsigned i = 0; i < TICKS; i++)
        rig_wait(router, 6 * MILLISECOND);
}

static void live(struct router *router)
{
    enum { R0 = 2, R1, R2, STAGES = 5 };
    publish(1, R2, "drain/1");
    call(R0, "replica", "1");
    carry_on(router, 0, STAGES);
    call(R0, "migrate", "1");
    carry_on(router, 1, STAGES);
    publish(2, MEMBERS, "");
    call(R1, "migrate", "0");
    carry_on(router, 2, STAGES);
    publish(3, R0, "");
    call(R1, "replica", "2");
    call(R1, "recover", "0");
    carry_on(router, 3, STAGES);
    call(R1, "migrate", "2");
    carry_on(router, 4, STAGES);
    rig_wait(router, 1000 * SECOND);
    rig_wait(router, SECOND);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    /* Clearing a huge page for each small table would take most of the time. */
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    g_autofree char *text = g_strdup_printf(cluster, chains[data[0] % G_N_ELEMENTS(chains)], data[0] & 8 ? 1 : 256);
    memset(turns, 0, sizeof turns);
    for (edit_count = 0, data++, size--; size && edit_count < MOST_EDITS;) {
        struct edit *edit = &edits[edit_count];
        struct byte_reader part = {rig_next_part(&data, &size, &edit->size)};
        part.end = part.next + edit->size;
        edit_count += bytes_take(&part, &edit->at, sizeof edit->at);
        edit->bytes = part.next;
        edit->size = part.end - part.next;
    }
    GError *error = NULL;
    struct router *router = router_new(rig_parse(text), &error);
    if (!router || !router_start(router, NULL, &error))
        g_error("%s", error->message);
    stand_in(router);
    live(router);
    rig_finish(router);
    return 0;
}
