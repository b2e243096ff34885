/* One stage of an NFP service graph: a ring of packets that the split fills, that every function's runtime reads, and
 * that the mergers empty. A packet's ID is its sequence number in the ring, and each party has a cursor.
 *
 * A function never gets the packet's mbuf, which it could free under a sibling. It gets a view: an mbuf that belongs to
 * its runtime, and that points to the packet's bytes or to a version of them. So the mbuf stays in one core's cache.
 */
#pragma once

#include <stdatomic.h>

#include "parallel/watchdog.h"

enum { BRANCHES_MAX = 32, MERGERS_MAX = 16, SHARED_POOLS_MAX = 32 };
/* Stages link after the functions have made their tasks, and fork after they have started. */
enum { STAGE_PHASE = 1000 };
/* Room for any mbuf's buffer. The odd lines keep the headers of successive packets in different cache sets. */
enum { BUFFER_STRIDE = (1 << 16) + 5 * CACHE_LINE };

struct cursor {
    _Atomic uint64_t at;
    uint64_t copied_bytes
        __attribute__((aligned(CACHE_LINE))); /* a runtime's count, away from the line that is polled */
} __attribute__((aligned(2 * CACHE_LINE)));

/* A packet as it came, or as a function left it. Every version has its bytes at the same offsets in its buffer. */
struct version {
    uint8_t *buffer;
    uint16_t offset, length;
    uint16_t copied; /* where a header-only copy ends, and otherwise zero */
    uint8_t merger;
    struct annotations annotations;
} __attribute__((aligned(CACHE_LINE)));

enum copy { COPY_NONE, COPY_HEADER, COPY_WHOLE };
enum check { CHECK_OFF, CHECK_STOP, CHECK_OBSERVE };

struct view {
    struct rte_mbuf mbuf;
    struct annotations annotations;
    uint16_t copied;
    bool back;
};

/* What the runtime of one function keeps. Where several run one after the other between the split and the merger, each
 * follows its leader's cursor, and works on the same version. */
struct branch {
    unsigned thread, burst, window;
    enum copy copy;
    enum check check;
    bool overruled, separate;
    uint64_t timeout, patience;

    struct element *element;
    struct task *task;
    struct stage *stage;
    GPtrArray *members; /* the function's elements */
    struct branch *leader;
    bool leads;
    struct profile profile; /* with its leaders' */
    bool writes;            /* it fills in `versions` */
    struct leash *leash;
    struct process *process;
    struct watch *watch;
    atomic_bool dead;

    /* In memory that a child process shares. */
    struct cursor *done;
    bool *nil;
    struct version *versions;
    uint8_t *buffers;

    struct view *views __attribute__((aligned(CACHE_LINE)));
    uint64_t taken, first_view; /* views are reused from the first whenever none is out */
};

struct stage {
    struct element *entry;
    unsigned window, branch_count, exit_count, merger_count;
    uint64_t timeout;
    bool separate;                         /* some function is a process */
    struct branch *branches[BRANCHES_MAX]; /* a follower comes right after its leader */
    struct branch *exits[BRANCHES_MAX];    /* for each input of the merger */
    struct rte_mbuf **mbufs;
    GPtrArray *next; /* the stages that its packets reach first */
    struct rte_mempool *shared_pools[SHARED_POOLS_MAX];

    /* In memory that child processes share. `slots` is NULL in a stage that only hands packets to another thread. */
    struct cursor *head;
    struct version *slots;
    uint8_t *staging; /* for packets whose own buffers a process cannot see */

    struct cursor merged[MERGERS_MAX];

    atomic_bool filling;
    uint64_t known_tail, last_look, stuck_for;
};

/* NFPSplit and NFPRuntime have these reasons. */
enum { STAGE_STALLED, STAGE_DEAD, RUNTIME_EXTRA_PACKET };
#define STAGE_REASONS "function stalled", "function died"
#define STAGE_ARGS(state)                                                                   \
    ARG(state, window, "WINDOW", arg_unsigned, KEYWORD, "256",                              \
        "Most packets under way, rounded up to a power of two.", .min = 2, .max = 1 << 14), \
        ARG(state, timeout, "TIMEOUT", arg_duration, KEYWORD, "100ms",                      \
            "A full stage holds its sender up for this long. Then it drops what comes, until it moves again.")

INLINE uint64_t cursor_read(const struct cursor *cursor)
{
    return atomic_load_explicit(&cursor->at, memory_order_acquire);
}

INLINE void cursor_move(struct cursor *cursor, uint64_t to)
{
    atomic_store_explicit(&cursor->at, to, memory_order_release);
}

/* How far a function may read. */
INLINE uint64_t branch_limit(const struct branch *branch)
{
    return cursor_read(branch->leader ? branch->leader->done : branch->stage->head);
}

INLINE void annotations_copy(struct annotations *to, const struct annotations *from)
{
    memcpy(to, from, offsetof(struct annotations, notes));
    if (unlikely(from->noted))
        to->notes = from->notes;
}

INLINE struct packet version_open(const struct version *version)
{
    uint16_t network = version->annotations.network;
    return (struct packet){.data = version->buffer + version->offset,
                           .length = version->length,
                           .network = network ? version->buffer + network - 1 : NULL};
}

/* The offset of its first byte that matters: a header may be marked though it has been stripped. */
INLINE uint16_t version_start(const struct version *version)
{
    uint16_t mac = version->annotations.mac - 1, network = version->annotations.network - 1;
    return MIN(version->offset, MIN(mac, network));
}

/* These belong to the router. The memory is zeroed, costs only what is touched, and is shared with child processes. */
struct stage *stage_new(struct element *entry, unsigned window, uint64_t timeout);
void *stage_map(struct router *router, size_t bytes);

/* Takes the packets. While the ring is full it does its own thread's part in emptying it. */
void stage_admit(struct stage *stage, struct rte_mbuf **mbufs, unsigned count);

/* A task that a thread must go on running while it waits in stage_admit(). It clears `active` while it pushes. */
void stage_help_with(struct task *task);

/* The elements that `from` pushes to, up to but without the next that begins or ends a stage. Those go in `ends`. */
GPtrArray *stage_follow(struct element *from, GPtrArray *ends);

/* Those that output 0 pushes to, on the way back to `from`. */
GPtrArray *stage_follow_loop(struct element *from);

/* In `link`: gives the thread all tasks of those elements, so that a function is on one thread. */
void stage_adopt_tasks(struct router *router, GPtrArray *elements, unsigned thread, bool help);

/* In `start`: finds the stages after `exit`. */
void stage_find_next(struct stage *stage, struct element *exit);

/* How many of `wanted` packets the following stages can take. Sending no more, a stage never waits for another. */
unsigned stage_credit(const struct stage *stage, unsigned wanted);

uint64_t stage_held(const struct stage *stage);
void stage_finish(struct stage *stage);

/* In `link`, from the split. Its followers join too. */
bool branch_join(struct branch *branch, struct stage *stage, struct element **merge, GError **error);
/* Gives the function what has come, and reports on what it has finished. Returns whether there was any. */
bool branch_step(struct branch *branch);
void branch_take_back(struct branch *branch, struct rte_mbuf **mbufs, unsigned count);

bool merge_join(struct element *merge, struct stage *stage, GError **error);
