/* Serial numbers in the payload, to find lost and repeated packets. */
#include "elements/data/grow.h"
#include "engine/kernel.h"
#include "net/headers.h"

struct number_packet {
    uint16_t offset;
    bool network_order;
    uint64_t count;
};

KERNEL number_packet_kernel(const struct number_packet *self, const struct step *step, struct packet *p)
{
    if (!packet_grow_to(p, self->offset + sizeof(uint64_t)))
        return NO_ROOM;
    uint64_t number = ((struct number_packet *)step->element->state)->count++;
    memcpy(p->data + self->offset, &(uint64_t){self->network_order ? be64(number) : number}, sizeof number);
    return 0;
}

#define NUMBER_PACKET_ARGS(state)                                                               \
    ARG(state, offset, "OFFSET", arg_unsigned, POSITIONAL, "40", "Where the eight bytes are."), \
        ARG(state, network_order, "NET_ORDER", arg_bool, KEYWORD, "false", "They are in network order.")

KERNEL_ELEMENT(number_packet, "NumberPacket", .help = "Writes a serial number into each packet.", ARGS(NUMBER_PACKET_ARGS(number_packet)),
               HANDLERS(FIELD("count", number_packet, count, arg_unsigned, READABLE, "Packets numbered.")), .sharing = SERIAL,
               FIXED_UNTIL(number_packet, count));

struct check_number {
    uint16_t offset;
    bool network_order;
    uint32_t expected;
    uint64_t distinct;
    uint32_t *seen;
};

KERNEL check_number_kernel(const struct check_number *self, const struct step *step, struct packet *p)
{
    const void *bytes = packet_at(p, self->offset, sizeof(uint64_t));
    uint64_t number = !bytes ? UINT64_MAX : self->network_order ? be64(load64(bytes)) : load64(bytes);
    if (number >= self->expected)
        return REJECT(0);
    ((struct check_number *)step->element->state)->distinct += !self->seen[number]++;
    return 0;
}

static bool check_number_configure(struct element *element, GError **error)
{
    struct check_number *self = element->state;
    self->seen = g_new0(uint32_t, self->expected);
    return true;
}

static void check_number_cleanup(struct element *element)
{
    g_free(((struct check_number *)element->state)->seen);
}

static bool check_number_read_dump(struct call *call)
{
    const struct check_number *self = call->state;
    for (uint32_t number = 0; number < self->expected; number++)
        reply(call, "%u: %u\n", number, self->seen[number]);
    return true;
}

KERNEL_ELEMENT(check_number, "CheckNumberPacket",
               .help = "Counts how often each serial number arrives. Packets without one go to output 1, if there is one.", .ports = "1/1-2", .processing = "h/h",
               ARGS(NUMBER_PACKET_ARGS(check_number), ARG(check_number, expected, "COUNT", arg_unsigned, REQUIRED | READABLE, NULL, "How many numbers there are.", .max = 1 << 28)),
               HANDLERS(FIELD("distinct", check_number, distinct, arg_unsigned, READABLE, "Numbers that have arrived."),
                        READ("dump", check_number_read_dump, "How often each did.")),
               REASONS("no such number"), .sharing = SERIAL, .configure = check_number_configure, .cleanup = check_number_cleanup,
               FIXED_UNTIL(check_number, distinct));
