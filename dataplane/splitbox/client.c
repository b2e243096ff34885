/* Party C: owns the rules. It keeps the processors supplied with tables, and applies the action that they agree on. */
#include "splitbox/merger.h"
#include "splitbox/tokens.h"

/* Bounds the burst of tables that begins an epoch. */
enum { TOKENS_AHEAD_MAX = 32768 };

struct client {
    struct merger merger;
    struct tokenizer *tokenizer; /* NULL in the paper's scheme, whose tables are in the bundles */
    bool has_epoch;
    uint64_t epoch, next_table;
    unsigned ahead;
};

static bool open_client(struct generation *generation, GError **error)
{
    const struct bundle *bundle = generation->bundle;
    struct client *self = generation->state = g_new0(struct client, 1);
    merger_init(&self->merger, generation->party, bundle);
    if (bundle->paper)
        return true;
    self->tokenizer = tokenizer_new(bundle->values.data, bundle->entry_count, bundle->width);
    unsigned affordable = MAX(TOKENS_AHEAD_MAX / bundle->entry_count, 1) * bundle->packets_per_key;
    self->ahead = generation->party->ahead ?: MIN(affordable, 4 * BATCH_USUAL);
    self->ahead = MIN(self->ahead, bundle->window / 4);
    return true;
}

static void close_client(struct generation *generation)
{
    struct client *self = generation->state;
    merger_clear(&self->merger);
    tokenizer_free(self->tokenizer);
    g_free(self);
}

static void begin_epoch(struct generation *generation, const struct session *session)
{
    struct client *self = generation->state;
    merger_reset(&self->merger);
    self->has_epoch = true;
    self->epoch = session->epoch;
    self->next_table = FIRST_PACKET / generation->bundle->packets_per_key;
    if (self->tokenizer)
        tokenizer_set_key(self->tokenizer, session->token_key);
}

/* No table is sent twice: a processor counts tokens, and could take a table with a gap for a whole one. */
static bool send_tables(struct generation *generation)
{
    struct client *self = generation->state;
    const struct bundle *bundle = generation->bundle;
    if (!self->tokenizer || !self->has_epoch)
        return false;
    uint64_t highest = self->merger.highest, oldest = highest - MIN(highest, bundle->window / 2);
    uint64_t first = MAX(self->next_table, oldest / bundle->packets_per_key);
    uint64_t end = (highest + self->ahead) / bundle->packets_per_key + 1;
    if (first >= end)
        return false;
    unsigned count = MIN(end - first, tokenizer_batch(self->tokenizer));
    party_post_tokens(generation, self->epoch, first, tokenizer_run(self->tokenizer, first, count, 1, NULL), count,
                      bundle->entry_count);
    self->next_table = first + count;
    return self->next_table < end;
}

static int deliver(struct generation *generation, const struct message *message)
{
    struct client *self = generation->state;
    if (message->from == ENTRY)
        return message->kind == MESSAGE_PACKET ? merger_add_part(&self->merger, message) : BAD_MESSAGE;
    size_t size = sizeof(uint64_t) + (generation->bundle->paper ? sizeof(struct action) : sizeof(uint32_t));
    if (message->kind != MESSAGE_REPLIES || message->length % size != sizeof self->epoch)
        return BAD_MESSAGE;
    if (!self->has_epoch || load64(message->body) != self->epoch)
        return LATE;
    for (size_t at = sizeof self->epoch; at < message->length; at += size)
        merger_add_reply(&self->merger, message->from - PROCESSOR, load64(message->body + at),
                         message->body + at + sizeof(uint64_t));
    return USED;
}

static void tick(struct generation *generation, uint64_t now)
{
    merger_tick(&((struct client *)generation->state)->merger, now);
}

static uint64_t held(const struct element *element)
{
    const struct party *party = element->state;
    uint64_t sum = 0;
    for (unsigned i = 0; i < GENERATIONS && party->generations[i]; i++)
        sum += ((struct client *)party->generations[i]->state)->merger.held;
    return sum;
}

static bool configure(struct element *element, GError **error)
{
    static const struct role role = {CLIENT, open_client, close_client, begin_epoch, deliver, send_tables, tick};
    return party_configure(element, &role, error);
}

ELEMENT_NAMED(splitbox_client, party, "SplitBoxClient",
    .help = "Where traffic leaves SplitBox. It takes the other parties' messages. Output 0 gives the packets that the policy allows, rewritten, and painted with their rule's output. Output 1 gives messages for the entry, and the next ones those for each processor.",
    .ports = "1/4-",
    ARGS(PARTY_ARGS,
         ARG(party, timeout, "TIMEOUT", arg_duration, KEYWORD, "200ms", "How long a packet waits for its replies."),
         ARG(party, ahead, "AHEAD", arg_unsigned, KEYWORD, NULL, "For how many packets tables are sent in advance, up to a quarter of the window. By default 128, or fewer if tables are long.", .min = 1)),
    PARTY_CLASS, .configure = configure, .push = party_receive, .held = held);
