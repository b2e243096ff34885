/* Sends on a batch whose packets left a pass by different exits. */
#include "engine/internal.h"
#include "engine/kernel.h"

enum { ROOM_STEP = 128 };

/* The kernel does not say which end it needs, or how much, so both double until it is content or nothing fits. */
static void retry_with_room(struct element *element, unsigned port, struct rte_mbuf *mbuf)
{
    struct packet p = packet_open(mbuf);
    if (packet_make_room(&mbuf, 2 * packet_headroom(&p) + ROOM_STEP, 2 * packet_tailroom(&p) + ROOM_STEP))
        element->class->push(element, port, &mbuf, 1);
    else
        element_drop(element, NO_BUFFER, &mbuf, 1);
}

static void leave(struct element *const *members, uint64_t exit, struct rte_mbuf **mbufs, unsigned count)
{
    struct element *element = members[exit >> 56];
    unsigned port = exit >> 32 & 0xffffff;
    int verdict = (int)exit;

    if (verdict >= 0)
        element_push(element, verdict, mbufs, count);
    else if (verdict == SLOW)
        element->class->slow(element, port, mbufs[0]);
    else if (verdict == NO_ROOM)
        retry_with_room(element, port, mbufs[0]);
    else if (verdict <= FIRST_DROP)
        element_drop(element, FIRST_DROP - verdict, mbufs, count);
}

/* Packets that are rejected for different reasons share a path, so they must share an exit to keep their order. */
static uint64_t count_rejection(struct element *const *members, uint64_t exit)
{
    struct element *element = members[exit >> 56];
    int reason = FIRST_REJECT - (int)exit;
    if (element->outputs < 2)
        return pass_exit(exit >> 56, 0, DROP(reason));
    element->private->tallies[this_worker->index].rejected[reason]++;
    return pass_exit(exit >> 56, 0, 1);
}

/* Each exit's packets go on together and in order. An exit that interrupted the pass is the last detour and the only
 * one of its kind, so it goes last. */
void pass_dispatch(struct element *const *members, uint64_t usual, struct rte_mbuf **mbufs, unsigned count,
                   struct detour *detours, unsigned detour_count)
{
    struct rte_mbuf *group[BATCH_MAX], *others[BATCH_MAX];
    uint64_t exits[BATCH_MAX], in_any = 0, in_all = UINT64_MAX;
    bool detoured[BATCH_MAX];
    unsigned waiting = 0, size = 0;
    memset(detoured, 0, count);
    for (const struct detour *detour = detours; detour < detours + detour_count; detour++) {
        uint64_t exit = detour->exit;
        if ((int)exit <= FIRST_REJECT && (exit = count_rejection(members, exit)) == usual)
            continue;
        detoured[detour->index] = true;
        others[waiting] = mbufs[detour->index];
        exits[waiting++] = exit;
        in_any |= exit;
        in_all &= exit;
    }

    for (unsigned i = 0; waiting < count && i < count; i++) {
        group[size] = mbufs[i];
        size += !detoured[i];
    }
    leave(members, usual, group, size);

    if (in_any == in_all) {
        leave(members, in_all, others, waiting);
        return;
    }
    while (waiting) {
        uint64_t exit = exits[0];
        unsigned left = 0;
        for (unsigned i = 0; i < waiting; i++) {
            uint64_t next = exits[i];
            group[i - left] = others[left] = others[i];
            exits[left] = next;
            left += next != exit;
        }
        leave(members, exit, group, waiting - left);
        waiting = left;
    }
}
