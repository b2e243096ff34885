/* The log that a runtime sends to its replica. Only changes are logged, and no packets. */
#include "actor/runtime.h"

/* Of the functions' bytes, which follow the actor's. Never 0. */
static uint64_t digest(const struct actor_runtime *self, const struct flow *flow)
{
    const struct flow_table *table = self->table;
    const struct flow_function *last = table->functions[table->function_count - 1];
    uint64_t sum = flow_mix(flow->present ^ table->secret[0], table->secret[2]), salt = table->secret[1];
    for (uint32_t at = self->actors.offset + sizeof(struct actor); at < last->offset + last->class->size; at += 8) {
        uint64_t word;
        memcpy(&word, (const uint8_t *)flow + at, sizeof word);
        salt += table->secret[3];
        sum += flow_mix(word ^ salt, table->secret[2]);
    }
    return sum | 1;
}

/* State that points elsewhere can change while the record stays the same. It shows by an export of another size. */
static bool is_all_in_record(const struct actor_runtime *self, const struct flow *flow, struct byte_reader exported)
{
    enum { TAG_AND_VERSION = 6 };
    struct actor_keys keys;
    struct byte_reader key_bytes;
    actor_exported_keys(exported, &keys, &key_bytes);
    exported.next = key_bytes.end;
    for (unsigned i = 0; i < self->table->function_count; i++) {
        const struct flow_class *class = self->table->functions[i]->class;
        const void *state = flow_state(self->table->functions[i], flow);
        uint32_t size = 0;
        if (!state || class->local)
            continue;
        bytes_skip(&exported, TAG_AND_VERSION);
        bytes_take(&exported, &size, sizeof size);
        const uint8_t *bytes = bytes_skip(&exported, size);
        if (class->export && (!bytes || size != class->size || memcmp(bytes, state, size) != 0))
            return false;
    }
    return true;
}

static void append(struct actor_runtime *self, uint64_t readers, const void *copies, size_t size)
{
    ACTOR_EACH (slot, readers)
        memcpy(lane_list(actor_log_of(self, slot), ACTOR_COPIES, size), copies, size);
}

/* The short way, for a flow that has the same functions as in its last copy: their part of flow_export()'s bytes. */
static bool log_states(struct actor_runtime *self, const struct flow *flow)
{
    struct __attribute__((packed)) {
        uint32_t tag;
        uint16_t version;
        uint32_t size;
    } header;
    struct flow_function *const *functions = self->table->functions;
    unsigned others = flow->present & ~self->actors.bit;
    struct actor_copy copy = {flow_number(self->table, flow)};
    for (unsigned rest = others; rest; rest &= rest - 1) {
        const struct flow_class *class = functions[__builtin_ctz(rest)]->class;
        if (class->export || class->local)
            return false;
        copy.size += sizeof header + class->size;
    }
    uint8_t *start =
        lane_list(actor_log_of(self, __builtin_ctzll(self->readers)), ACTOR_COPIES, sizeof copy + copy.size);
    uint8_t *place = mempcpy(start, &copy, sizeof copy);
    for (unsigned rest = others; rest; rest &= rest - 1) {
        const struct flow_function *function = functions[__builtin_ctz(rest)];
        header = (typeof(header)){function->tag, function->class->version, function->class->size};
        place = mempcpy(place, &header, sizeof header);
        actor_copy_bytes(place, flow_state(function, flow), function->class->size);
        place += function->class->size;
    }
    append(self, self->readers & (self->readers - 1), start, place - start);
    return true;
}

static void log_whole(struct actor_runtime *self, uint64_t readers, struct flow *flow, uint64_t present)
{
    g_byte_array_set_size(self->scratch, 0);
    actor_export(self, flow, self->scratch);
    append(self, readers, self->scratch->data, self->scratch->len);
    struct byte_reader exported = byte_reader_of(self->scratch);
    exported.next += sizeof(struct actor_copy);
    actor_of(self, flow)->logged = is_all_in_record(self, flow, exported) ? present : 0;
    self->logged++;
}

void actor_log(struct actor_runtime *self, struct flow *flow)
{
    struct actor *actor = actor_of(self, flow);
    uint64_t present = digest(self, flow);
    if (likely(present == actor->logged))
        return;
    if (actor->logged && flow->present != self->actors.bit && log_states(self, flow)) {
        actor->logged = present;
        self->logged++;
    } else {
        log_whole(self, self->readers, flow, present);
    }
}

void actor_log_for_pupil(struct actor_runtime *self, struct flow *flow)
{
    uint64_t present = digest(self, flow);
    log_whole(self, present == actor_of(self, flow)->logged ? actor_pupils(self) : self->readers, flow, present);
}

void actor_log_copies(struct actor_runtime *self, uint64_t readers, const GByteArray *copies)
{
    if (copies && copies->len)
        append(self, readers, copies->data, copies->len);
}

void actor_log_import(struct actor_runtime *self, const struct flow *flow, struct byte_reader exported)
{
    ACTOR_EACH (slot, self->readers) {
        struct actor_copy copy = {flow_number(self->table, flow), exported.end - exported.next,
                                  actor_of(self, flow)->keeper};
        uint8_t *place = lane_list(actor_log_of(self, slot), ACTOR_COPIES, sizeof copy + copy.size);
        memcpy(mempcpy(place, &copy, sizeof copy), exported.next, copy.size);
    }
}

void actor_log_end(struct actor_runtime *self, const struct flow *flow)
{
    if (self->readers)
        append(self, self->readers, &(struct actor_copy){flow_number(self->table, flow)}, sizeof(struct actor_copy));
}
