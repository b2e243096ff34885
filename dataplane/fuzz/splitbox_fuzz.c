/* SplitBox's messages, damaged on their way between real parties. The first byte chooses the scheme; the paper's has no
 * tags, so there the damage gets past the channel. Then come edits of four bytes each. */
#include "fuzz/rig.h"

struct edit {
    uint8_t wait; /* messages to let pass first */
    uint8_t action, offset, value;
};

enum { CHANGE, CUT, LOSE, REPEAT, ACTIONS };
enum { FRAMES = 8, TICKS = 6 };

static const struct edit *edits, *edits_end;
static unsigned waited;

struct damage {
    bool unused;
};

static void damage(struct element *element, struct rte_mbuf *mbuf)
{
    for (; edits < edits_end && waited >= edits->wait % 64; waited = 0) {
        struct edit edit = *edits++;
        if (edit.action % ACTIONS == LOSE) {
            element_drop(element, 0, &mbuf, 1);
            return;
        }
        if (edit.action % ACTIONS == REPEAT)
            element_push_copies(element, 0, &mbuf, 1);
        else if (edit.action % ACTIONS == CUT)
            mbuf->pkt_len = mbuf->data_len = MIN(mbuf->data_len, edit.offset);
        else if (mbuf->data_len)
            rte_pktmbuf_mtod(mbuf, uint8_t *)[edit.offset % mbuf->data_len] ^= edit.value;
    }
    waited++;
    /* A buffer that ends with the message shows a read past it. */
    packet_move(&mbuf, 0, 0);
    element_push(element, 0, &mbuf, 1);
}

static void push(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        damage(element, mbufs[i]);
}

ELEMENT(damage, "Damage", .help = "Applies the fuzzer's edits.", REASONS("lost"), .push = push);

static const char parties[] =
    "elementclass Link { input -> Damage -> Queue(100) -> Unqueue(BURST 32) -> output }"
    "entry :: SplitBoxEntry($S/entry.bundle); client :: SplitBoxClient($S/client.bundle);"
    "one :: SplitBoxProcessor($S/processor1.bundle); two :: SplitBoxProcessor($S/processor2.bundle);"
    "Idle -> paths :: Null -> MarkIPHeader(14) -> entry; client -> IPPrint(OUTFILE /dev/null) -> Discard;"
    "entry[0] -> Link -> client; entry[1] -> Link -> one; entry[2] -> Link -> two;"
    "client[1] -> Link -> [1]entry; client[2] -> Link -> one; client[3] -> Link -> two;"
    "one[0] -> Link -> [1]entry; one[1] -> Link -> client; two[0] -> Link -> [1]entry; two[1] -> Link -> client;";

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    edits = (const struct edit *)(data + 1);
    edits_end = edits + (size - 1) / sizeof *edits;
    waited = 0;
    g_autofree char *text = g_strdup_printf("define($S %s); %s", data[0] & 1 ? "paper" : "default", parties);
    struct router *router = rig_load(text);
    if (!router || !router_start(router, NULL, NULL))
        g_error("the parties did not start");

    /* UDP from 10.0.0.2, which the policy allows. */
    uint8_t frame[60] = {[12] = 8, 0, 0x45, [17] = 46, [22] = 64, 17, [26] = 10, 0, 0, 2, [39] = 26};
    for (unsigned i = 0; i < TICKS; i++)
        rig_wait(router, 20 * MILLISECOND);
    for (unsigned i = 0; i < FRAMES; i++)
        rig_send(router, 0, frame, sizeof frame, MILLISECOND);
    for (unsigned i = 0; i < TICKS; i++)
        rig_wait(router, 200 * MILLISECOND);
    rig_finish(router);
    return 0;
}
