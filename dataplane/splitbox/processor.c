/* Party B: compares the entry's tokens with the client's, walks the tree, and tells the client where it ended.
 *
 * Any thread may take any message. They meet in two rings, and the one that completes a packet judges it. */
#include "splitbox/paper.h"
#include "splitbox/party.h"

/* One packet's tokens, or one key's table. No token arrives twice, so counting them tells when all are there. */
struct record {
    uint64_t epoch, number;
    uint32_t filled;
    rte_spinlock_t lock; /* a table's guards the records of its packets too */
    uint64_t tokens[];
};

/* More than a record holds. It marks a packet that was judged from its message, so that its tokens were never stored. */
enum { JUDGED = INT32_MAX };

struct ring {
    char *records;
    size_t count, stride;
    unsigned tokens; /* in a record */
};

/* Those that one thread has not sent yet. */
struct replies {
    _Alignas(CACHE_LINE) uint64_t epoch;
    size_t length;
    uint8_t *bytes;
};

struct processor {
    struct ring packets, tables;
    unsigned key_shift; /* from a packet's number to its table's */
    struct replies replies[THREADS_MAX];
};

static bool ring_init(struct ring *ring, size_t count, unsigned tokens)
{
    size_t stride = RTE_ALIGN_CEIL(sizeof(struct record) + tokens * sizeof(uint64_t), CACHE_LINE);
    *ring = (struct ring){table_new(count * stride), count, stride, tokens};
    return ring->records;
}

static void ring_clear(struct ring *ring)
{
    if (ring->records)
        table_free(ring->records, ring->count * ring->stride);
}

INLINE struct record *record_for(const struct ring *ring, uint64_t number)
{
    return (struct record *)(ring->records + (number & (ring->count - 1)) * ring->stride);
}

INLINE bool is_whole(const struct ring *ring, uint64_t epoch, uint64_t number)
{
    const struct record *record = record_for(ring, number);
    return record->epoch == epoch && record->number == number && record->filled == ring->tokens;
}

static bool open_processor(struct generation *generation, GError **error)
{
    const struct bundle *bundle = generation->bundle;
    struct processor *self = generation->state = g_aligned_alloc0(1, sizeof *self, CACHE_LINE);
    self->key_shift = __builtin_ctz(bundle->packets_per_key);
    for (unsigned thread = 0; thread < options.threads; thread++)
        self->replies[thread].bytes = g_malloc(party_room(generation->party));
    return (ring_init(&self->packets, bundle->window,
                      bundle->paper ? bundle->width / sizeof(uint64_t) : bundle->mask_count) &&
            ring_init(&self->tables, bundle->window >> self->key_shift, bundle->paper ? 0 : bundle->entry_count)) ||
           fail(error, "there is no memory for a window of %u packets", bundle->window);
}

static void close_processor(struct generation *generation)
{
    struct processor *self = generation->state;
    ring_clear(&self->packets);
    ring_clear(&self->tables);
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

INLINE void add_reply(struct generation *generation, uint64_t epoch, uint64_t sequence, const void *answer,
                      size_t length)
{
    struct replies *replies = &((struct processor *)generation->state)->replies[this_worker->index];
    size_t size = sizeof sequence + length;
    if (replies->epoch != epoch ||
        sizeof replies->epoch + replies->length + size > party_room(generation->party))
        send_replies(generation);
    replies->epoch = epoch;
    memcpy(mempcpy(replies->bytes + replies->length, &sequence, sizeof sequence), answer, length);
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
static bool judge(struct generation *generation, uint64_t epoch, uint64_t sequence, const void *tokens)
{
    const struct processor *self = generation->state;
    const struct bundle *bundle = generation->bundle;
    uint64_t key = sequence >> self->key_shift;
    if (bundle->paper) {
        uint32_t leaf = paper_walk(bundle, generation->party->sha1, sequence, tokens);
        add_reply(generation, epoch, sequence, (struct action *)bundle->actions.data + leaf, sizeof(struct action));
        return true;
    }
    if (!is_whole(&self->tables, epoch, key))
        return false;
    uint32_t leaf = walk(bundle->steps.data, tokens, record_for(&self->tables, key)->tokens);
    add_reply(generation, epoch, sequence, &leaf, sizeof leaf);
    return true;
}

static void judge_if_whole(struct generation *generation, uint64_t epoch, uint64_t sequence)
{
    const struct ring *packets = &((struct processor *)generation->state)->packets;
    if (is_whole(packets, epoch, sequence))
        judge(generation, epoch, sequence, record_for(packets, sequence)->tokens);
}

/* Counts the tokens in. NULL if a later packet has taken the record, or if it has all its tokens already. */
static struct record *claim(const struct ring *ring, struct token_run run, unsigned count)
{
    struct record *record = record_for(ring, run.number);
    if (record->epoch != run.epoch || record->number < run.number) {
        record->epoch = run.epoch;
        record->number = run.number;
        record->filled = 0;
    }
    if (unlikely(record->number != run.number || record->filled + count > ring->tokens))
        return NULL;
    record->filled += count;
    return record;
}

static int deliver(struct generation *generation, const struct message *message)
{
    const struct processor *self = generation->state;
    bool is_table = message->from == CLIENT, shared = generation->channels[message->from].shared;
    const struct ring *ring = is_table ? &self->tables : &self->packets;
    struct token_run run;
    if (message->kind != MESSAGE_TOKENS || message->length < sizeof run)
        return BAD_MESSAGE;
    memcpy(&run, message->body, sizeof run);
    if (run.offset >= ring->tokens)
        return BAD_MESSAGE;
    const uint8_t *tokens = message->body + sizeof run;
    unsigned shift = is_table ? self->key_shift : 0;
    for (unsigned left = (message->length - sizeof run) / sizeof(uint64_t); left; run.number++, run.offset = 0) {
        unsigned count = MIN(left, ring->tokens - run.offset);
        uint64_t first = run.number << shift;
        rte_spinlock_t *lock = &record_for(&self->tables, first >> self->key_shift)->lock;
        if (shared)
            rte_spinlock_lock(lock);
        struct record *record = claim(ring, run, count);
        if (unlikely(!record)) {
            party_local(generation->party)->late++;
        } else if (!is_table && count == ring->tokens && judge(generation, run.epoch, run.number, tokens)) {
            record->filled = JUDGED;
        } else {
            memcpy(record->tokens + run.offset, tokens, count * sizeof *record->tokens);
            for (unsigned i = 0; i < 1U << shift; i++)
                judge_if_whole(generation, run.epoch, first + i);
        }
        if (shared)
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
