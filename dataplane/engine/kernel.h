/* Elements whose logic is a kernel: an inline function of one packet. The engine supplies the loop.
 *
 *     KERNEL strip_kernel(const struct strip *self, const struct step *step, struct packet *p) { ... return 0; }
 *     KERNEL_ELEMENT(strip, "Strip", ...);
 *
 * Fusion includes the files of a configuration's kernels in one translation unit. So every name in such a file starts
 * with the element's own, the file has no static variable that changes, and it is quick to compile.
 */
#pragma once

#include "engine/element.h"

#define KERNEL INLINE int

/* A kernel returns an output's number, or one of these. */
enum {
    SLOW = -1,    /* the class's `slow` gets the packet, after all earlier ones have gone on */
    NO_ROOM = -2, /* the kernel changed nothing, and runs again with the packet in a larger buffer */
    TAKEN = -3,   /* the kernel closed the packet and keeps it */
    FIRST_DROP = -4,
    FIRST_REJECT = FIRST_DROP - REASONS_MAX,
};
#define DROP(reason) (FIRST_DROP - (int)(reason))
#define REJECT(reason) (FIRST_REJECT - (int)(reason)) /* see element_reject */

struct step {
    struct element *element; /* a SERIAL kernel may write to its `state` */
    void *local;
    void *stage;    /* what `prepare` made for this batch */
    unsigned index; /* the packet's place in that batch */
    unsigned port;  /* the input */
};

/* The state up to a member, or all of it, is fixed once `link` has returned. A fused pass has those bytes as constants,
 * so they hold no pointer, secret or WRITABLE argument. Its `self` is a copy, taken for each batch. */
#define FIXED_UNTIL(state, member) .fixed = offsetof(struct state, member)
#define FIXED(state) .fixed = sizeof(struct state)

/* Where a packet left a pass: at which member, and with what verdict. A kernel that must run again also says the input.
 */
INLINE uint64_t pass_exit(unsigned member, unsigned port, int verdict)
{
    bool again = verdict == SLOW || verdict == NO_ROOM;
    return (uint64_t)member << 56 | (uint64_t)(again ? port : 0) << 32 | (uint32_t)verdict;
}

INLINE bool pass_exit_interrupts(uint64_t exit)
{
    return (int)exit == SLOW || (int)exit == NO_ROOM;
}

/* Stores what a kernel changed. `annotations` is false if nothing will read them. */
INLINE void pass_close(const struct packet *p, const struct packet *opened, int verdict, bool annotations)
{
    if (verdict == TAKEN)
        return;
    packet_store_bounds(p, opened);
    if (annotations)
        packet_store_annotations(p, opened);
}

struct detour {
    uint64_t exit;
    unsigned index;
};

void pass_dispatch(struct element *const *members, uint64_t usual, struct rte_mbuf **mbufs, unsigned count,
                   struct detour *detours, unsigned detour_count);

/* The loop of every pass, fused or not. `body` is an expression in `i` that gives packet i's exit. A batch that all
 * takes the `usual` one costs nothing to sort. `setup` runs again after packets have gone on, since a handler may
 * have run meanwhile. */
#define RUN_PASS(members, usual, mbufs, count, i, setup, body)                                       \
    for (unsigned first_ = 0, i = 0; i < (count); first_ = i) {                                      \
        struct detour detours_[BATCH_MAX];                                                           \
        unsigned detour_count_ = 0;                                                                  \
        setup;                                                                                       \
        for (; i < (count); i++) {                                                                   \
            uint64_t exit_ = (body);                                                                 \
            if (likely(exit_ == (usual)))                                                            \
                continue;                                                                            \
            detours_[detour_count_++] = (struct detour){exit_, i - first_};                          \
            if (pass_exit_interrupts(exit_)) {                                                       \
                i++;                                                                                 \
                break;                                                                               \
            }                                                                                        \
        }                                                                                            \
        if (likely(!detour_count_))                                                                  \
            element_push((members)[(usual) >> 56], (uint32_t)(usual), (mbufs) + first_, i - first_); \
        else                                                                                         \
            pass_dispatch(members, usual, (mbufs) + first_, i - first_, detours_, detour_count_);    \
    }

#define KERNEL_PREPARE(name, self, step) \
    struct name##_stage stage;           \
    (step).stage = &stage;               \
    name##_prepare(self, &(step), &stage, mbufs, count)

#ifdef WEIR_FUSED
#define KERNEL_PUSH(...)
#else
#define KERNEL_PUSH(name, preparation)                                                                             \
    INLINE uint64_t name##_once(const struct name *self, struct step *step, struct rte_mbuf *mbuf, unsigned index) \
    {                                                                                                              \
        struct packet opened = packet_open(mbuf), p = opened;                                                      \
        step->index = index;                                                                                       \
        int verdict = name##_kernel(self, step, &p);                                                               \
        pass_close(&p, &opened, verdict, true);                                                                    \
        return pass_exit(0, step->port, verdict);                                                                  \
    }                                                                                                              \
    static void name##_pass(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count)       \
    {                                                                                                              \
        const struct name *self = element->state;                                                                  \
        struct step step = {.element = element, .local = element_local(element), .port = port};                    \
        preparation;                                                                                               \
        RUN_PASS(&element, UINT64_C(0), mbufs, count, i, (void)0, name##_once(self, &step, mbufs[i], i))           \
    }
#endif

#define KERNEL_ELEMENT(name, ...) \
    KERNEL_PUSH(name, (void)0)    \
    KERNEL_VARIANT(name, name, __VA_ARGS__)

/* Another class with the kernel and state of an earlier one. `id` is any unused identifier. */
#define KERNEL_VARIANT(id, name, ...) ELEMENT_NAMED(id, name, __VA_ARGS__, .push = name##_pass, .kernel = true)

/* A staged element looks at the whole batch first, to prefetch or to look up in bulk, so it starts a new pass:
 *
 *     INLINE void acl_prepare(const struct acl *self, const struct step *step, struct acl_stage *stage,
 *                             struct rte_mbuf **mbufs, unsigned count)
 *
 * The stage is on the stack, and is not cleared. The kernel finds its packet's part by `step->index`. */
#define STAGED_ELEMENT(name, ...)                       \
    KERNEL_PUSH(name, KERNEL_PREPARE(name, self, step)) \
    STAGED_VARIANT(name, name, __VA_ARGS__)
#define STAGED_VARIANT(id, name, ...) KERNEL_VARIANT(id, name, __VA_ARGS__, .staged = true)
