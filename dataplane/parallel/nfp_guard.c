/* The watchdog for functions that get the packets themselves, outside a parallel stage. */
#include "engine/internal.h"
#include "parallel/stage.h"

struct nfp_guard {
    uint64_t patience;
    GPtrArray *members;
    struct leash *leash;
    uint64_t unreturned;   /* packets that the function got or made, less those that it sent on */
    uint64_t created_mark; /* the ledger's count, were it not for the function's last call */
    bool dead;
};

enum { GUARD_DEAD };

/* The function may have freed or kept any packet of its last batch, so they are counted, and their buffers stay its. */
static COLD void write_off(struct element *element)
{
    struct nfp_guard *self = element->state;
    int64_t lost = (int64_t)(self->unreturned - leash_held(self->leash));
    for (unsigned i = 0; i < self->members->len; i++) {
        struct tally tally = element_tally(self->members->pdata[i]);
        for (unsigned reason = 0; reason < REASONS_MAX; reason++)
            lost -= (int64_t)tally.dropped[reason];
    }
    element->private->tallies[this_worker->index].dropped[GUARD_DEAD] += MAX(lost, 0);
    this_worker->ledger.dropped += MAX(lost, 0);
}

static void push(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count)
{
    struct nfp_guard *self = element->state;
    if (unlikely(!self->leash)) {
        element_push(element, port, mbufs, count);
    } else if (port) {
        uint64_t created = this_worker->ledger.created;
        self->unreturned -= count;
        leash_pass_on(self->leash, mbufs, count);
        self->created_mark += this_worker->ledger.created - created;
    } else if (unlikely(self->dead)) {
        element_drop(element, GUARD_DEAD, mbufs, count);
    } else {
        self->created_mark = this_worker->ledger.created;
        self->dead = !leash_push(self->leash, mbufs, count);
        self->unreturned += count + this_worker->ledger.created - self->created_mark;
        if (unlikely(self->dead))
            write_off(element);
    }
}

static bool start(struct element *element, GError **error)
{
    struct nfp_guard *self = element->state;
    if (__builtin_popcountll(element->threads) > 1)
        return true;
    self->members = stage_follow_loop(element);
    self->leash = leash_new(element, self->members, self->patience);
    return true;
}

static void cleanup(struct element *element)
{
    g_clear_pointer(&((struct nfp_guard *)element->state)->members, g_ptr_array_unref);
}

ELEMENT(nfp_guard, "NFPGuard",
    .help = "Takes its thread back from a function that hangs, and drops that function's packets from then on. Input 0 "
            "goes through output 0 to the function, which returns to input 1, and from there to output 1. An NFPRuntime "
            "after an NFPSplit does this itself. A function that several threads can reach is not guarded.",
    .ports = "2/2", .processing = "h/h", .sharing = PARALLEL, .phase = STAGE_PHASE,
    ARGS(PATIENCE_ARG(nfp_guard)), REASONS("function died"),
    .start = start, .push = push, .cleanup = cleanup);
