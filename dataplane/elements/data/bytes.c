/* Kernels that write bytes at fixed offsets. */
#include "elements/data/grow.h"
#include "engine/kernel.h"

struct store_data {
    uint16_t offset;
    bool grow;
    GString *data, *mask;
};

KERNEL store_data_kernel(const struct store_data *self, const struct step *step, struct packet *p)
{
    if (self->grow && !packet_grow_to(p, self->offset + self->data->len))
        return NO_ROOM;
    uint32_t length = MIN(self->data->len, p->length - MIN(p->length, self->offset)), i = 0;
    uint8_t *place = p->data + self->offset;
    for (; self->mask && i < MIN(length, self->mask->len); i++)
        place[i] = (place[i] & ~self->mask->str[i]) | (self->data->str[i] & self->mask->str[i]);
    memcpy(place + i, self->data->str + i, length - i);
    return 0;
}

KERNEL_ELEMENT(store_data, "StoreData", .help = "Overwrites bytes of each packet.",
               ARGS(ARG(store_data, offset, "OFFSET", arg_unsigned, REQUIRED, NULL, "The first byte."),
                    ARG(store_data, data, "DATA", arg_bytes, REQUIRED | WRITABLE, NULL, "What to write."),
                    ARG(store_data, mask, "MASK", arg_bytes, POSITIONAL, NULL, "The bits to change, in as many bytes as it has."),
                    ARG(store_data, grow, "GROW", arg_bool, KEYWORD, "false", "Lengthens a packet that is too short.")),
               FIXED_UNTIL(store_data, data));

struct move_data {
    uint16_t from, to, length;
    bool grow;
};

KERNEL move_data_kernel(const struct move_data *self, const struct step *step, struct packet *p)
{
    if (!packet_at(p, self->from, self->length))
        return 0;
    if (self->grow && !packet_grow_to(p, self->to + self->length))
        return NO_ROOM;
    if (packet_at(p, self->to, self->length))
        memmove(p->data + self->to, p->data + self->from, self->length);
    return 0;
}

KERNEL_ELEMENT(move_data, "MoveData", .help = "Copies bytes within each packet that is long enough.",
               ARGS(ARG(move_data, to, "DST_OFFSET", arg_unsigned, REQUIRED, NULL, "Where they go."),
                    ARG(move_data, from, "SRC_OFFSET", arg_unsigned, REQUIRED, NULL, "Where they are."),
                    ARG(move_data, length, "LENGTH", arg_unsigned, REQUIRED, NULL, "How many."),
                    ARG(move_data, grow, "GROW", arg_bool, POSITIONAL, "false", "Lengthens the packet to take them.")),
               FIXED(move_data));

struct clipboard_range {
    uint32_t offset, length;
};

struct clipboard {
    GArray *ranges;
    uint8_t *bytes; /* each at its offset in the packet */
    uint32_t end;
};

KERNEL clipboard_kernel(const struct clipboard *self, const struct step *step, struct packet *p)
{
    for (unsigned i = 0; p->length >= self->end && self->ranges && i < self->ranges->len; i++) {
        struct clipboard_range range = g_array_index(self->ranges, struct clipboard_range, i);
        uint8_t *in_packet = p->data + range.offset, *kept = self->bytes + range.offset;
        memcpy(step->port ? in_packet : kept, step->port ? kept : in_packet, range.length);
    }
    return step->port;
}

static bool clipboard_add(struct element *element, const char *text, GError **error)
{
    struct clipboard *self = element->state;
    g_auto(GStrv) parts = g_strsplit(text, "/", 2);
    uint64_t offset, length;
    if (!parts[1] || !parse_unsigned(parts[0], UINT16_MAX, &offset, NULL) ||
        !parse_unsigned(parts[1], UINT16_MAX, &length, NULL))
        return fail(error, "expected OFFSET/LENGTH, not '%.80s'", text);
    if (!self->ranges) {
        self->ranges = g_array_new(false, false, sizeof(struct clipboard_range));
        self->bytes = g_malloc0(2 * UINT16_MAX);
    }
    g_array_append_val(self->ranges, ((struct clipboard_range){offset, length}));
    self->end = MAX(self->end, offset + length);
    return true;
}

static void clipboard_cleanup(struct element *element)
{
    struct clipboard *self = element->state;
    g_clear_pointer(&self->ranges, g_array_unref);
    g_free(self->bytes);
}

KERNEL_ELEMENT(clipboard, "Clipboard",
               .help = "Copies bytes from the packets of input 0 into those of input 1. Each leaves by the paired output, and one that is too short passes untouched.",
               .ports = "2/2", .item = clipboard_add, .item_help = "OFFSET/LENGTH: a range of bytes.", .sharing = SERIAL,
               .cleanup = clipboard_cleanup);
