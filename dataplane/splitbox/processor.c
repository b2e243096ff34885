/* Party B: compares the entry's tokens with the client's, walks the tree, and tells the client where it ended.
 *
 * Any thread may take any message. They meet in two rings, and the one that completes a packet judges it. */
#include "splitbox/paper.h"
#include "splitbox/party.h"
#include "splitbox/records.h"

/* Those that one thread has not sent yet. */
struct replies {
    alignas(CACHE_LINE) uint64_t epoch;
    size_t length;
    uint8_t *bytes;
};

struct processor {
    struct records packets, tables;
    unsigned key_shift; /* from a packet's number to its table's */
    struct replies replies[THREADS_MAX];
};

static bool open_processor(struct generation *generation, GError **error)
{
    const struct bundle *bundle = generation->bundle;
    struct processor *self = generation->state = g_aligned_alloc0(1, sizeof *self, CACHE_LINE);
    self->key_shift = __builtin_ctz(bundle->packets_per_key);
    for (unsigned thread = 0; thread < options.threads; thread++)
        self->replies[thread].bytes = g_malloc(party_room(generation->party));
    bool shared = generation->channels[ENTRY].shared;
    unsigned tokens = bundle->paper ? bundle->width / sizeof(uint64_t) : bundle->mask_count;
    return (records_init(&self->packets, bundle->window, tokens, shared) &&
            records_init(&self->tables, bundle->window >> self->key_shift, bundle->paper ? 0 : bundle->entry_count,
                         shared)) ||
           fail(error, "there is no memory for a window of %u packets", bundle->window);
}

static void close_processor(struct generation *generation)
{
    struct processor *self = generation->state;
    records_clear(&self->packets);
    records_clear(&self->tables);
    for (unsigned thread = 0; thread < options.threads; thread++)
        g_free(self->replies[thread].bytes);
    g_aligned_free(self);
}

static bool send_replies(struct generation *generation)
{
    struct replies *replies = &((struct processor *)generation->state)->replies[this_worker->index];
    if (replies->length)
        party_post(generation, CLIENT, MESSAGE_REPLIES, &replies->epoch, sizeof replies->epoch, replies->bytes,
                   replies->length);
    replies->length = 0;
    return false;
}

INLINE void add_reply(struct generation *generation, const struct record *packet, const void *answer, size_t length)
{
    struct replies *replies = &((struct processor *)generation->state)->replies[this_worker->index];
    size_t size = sizeof packet->number + length;
    if (replies->epoch != packet->epoch ||
        sizeof replies->epoch + replies->length + size > party_room(generation->party))
        send_replies(generation);
    replies->epoch = packet->epoch;
    memcpy(mempcpy(replies->bytes + replies->length, &packet->number, sizeof packet->number), answer, length);
    replies->length += size;
    party_local(generation->party)->count++;
}

static uint32_t walk(const struct tree_step *steps, const uint8_t *tokens, const uint64_t *table)
{
    int32_t at = 0;
    while (at >= 0) {
        const struct tree_step *step = &steps[at];
        while (step->mask >= 0 && load64(tokens + step->mask * sizeof *table) != table[step->entry])
            step++;
        at = step->next;
    }
    return ~at;
}

/* False if the packet's table is not here yet. */
static bool judge(struct generation *generation, struct record *packet, const void *tokens)
{
    struct processor *self = generation->state;
    const struct bundle *bundle = generation->bundle;
    if (bundle->paper) {
        uint32_t leaf = paper_walk(bundle, generation->party->sha1, packet->number, tokens);
        add_reply(generation, packet, (struct action *)bundle->actions.data + leaf, sizeof(struct action));
    } else {
        struct record *table = whole_record(&self->tables, packet->epoch, packet->number >> self->key_shift);
        if (!table)
            return false;
        uint32_t leaf = walk(bundle->steps.data, tokens, table->tokens);
        add_reply(generation, packet, &leaf, sizeof leaf);
        if (++table->uses == bundle->packets_per_key)
            record_close(&self->tables, table);
    }
    record_close(&self->packets, packet);
    return true;
}

/* Takes tokens of one record. A packet's that all come at once, after its table, are never stored. */
static void take_tokens(struct generation *generation, struct records *records, struct token_run run,
                        const void *tokens, unsigned count)
{
    struct processor *self = generation->state;
    bool is_table = records == &self->tables;
    struct record *record = record_claim(records, run, count);
    if (unlikely(!record)) {
        party_local(generation->party)->late++;
        return;
    }
    if (!is_table && count == records->tokens && judge(generation, record, tokens))
        return;
    record_store(records, record, run.offset, tokens, count);
    unsigned shift = is_table ? self->key_shift : 0;
    for (unsigned i = 0; i < 1U << shift; i++) {
        struct record *packet = whole_record(&self->packets, run.epoch, (run.number << shift) + i);
        if (packet)
            judge(generation, packet, packet->tokens);
    }
}

static int deliver(struct generation *generation, const struct message *message)
{
    struct processor *self = generation->state;
    bool is_table = message->from == CLIENT;
    struct records *records = is_table ? &self->tables : &self->packets;
    struct token_run run;
    if (message->kind != MESSAGE_TOKENS || message->length < sizeof run)
        return BAD_MESSAGE;
    memcpy(&run, message->body, sizeof run);
    if (run.offset >= records->tokens)
        return BAD_MESSAGE;
    const uint8_t *tokens = message->body + sizeof run;
    for (unsigned left = (message->length - sizeof run) / sizeof(uint64_t); left; run.number++, run.offset = 0) {
        unsigned count = MIN(left, records->tokens - run.offset);
        rte_spinlock_t *lock = &record_for(&self->tables, run.number >> (is_table ? 0 : self->key_shift))->lock;
        if (records->shared)
            rte_spinlock_lock(lock);
        take_tokens(generation, records, run, tokens, count);
        if (records->shared)
            rte_spinlock_unlock(lock);
        tokens += count * sizeof(uint64_t);
        left -= count;
    }
    return USED;
}

static bool configure(struct element *element, GError **error)
{
    static const struct role role = {PROCESSOR, open_processor, close_processor, .deliver = deliver,
                                     .settle = send_replies};
    return party_configure(element, &role, error);
}

ELEMENT_NAMED(splitbox_processor, party, "SplitBoxProcessor",
    .help = "One of SplitBox's processors, which matches packets that it cannot read against rules that it cannot read. It takes the other parties' messages on any number of threads. Output 0 gives messages for the entry, and output 1 for the client.",
    .ports = "1/2", .sharing = PARALLEL,
    ARGS(PARTY_ARGS,
         ARG(party, sha1, "SHA1", arg_choice, KEYWORD, "block", "For the paper's scheme: OpenSSL's block function, which is the fastest, or its Init, Update and Final.",
             .choices = NAMES("block", "stream"))),
    PARTY_CLASS, .configure = configure, .push = party_receive);
