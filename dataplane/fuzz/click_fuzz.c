/* Click text, with every element's arguments. What loads must load again once it is flattened. If its
 * elements only handle packets, it is also started, and every Idle sends some. */
#include "fuzz/rig.h"

static bool is_contained(const struct router *router)
{
    const char *const *folders =
        NAMES("balance", "filter", "flow", "nat", "elements/arp", "elements/basic", "elements/data",
              "elements/ethernet", "elements/icmp", "elements/ip", "elements/ip6", "elements/queue", "elements/routing",
              "elements/switch", "elements/time", "elements/transport");
    for (unsigned i = 0; i < router->count; i++) {
        g_autofree char *folder = g_path_get_dirname(class_source(router->elements[i]->class));
        if (!g_strv_contains(folders, folder))
            return false;
    }
    return true;
}

/* A UDP packet with its headers marked, with and without its Ethernet header. */
static void send_from(struct element *element)
{
    enum { ETHER = 14, IP = 20 };
    static const uint8_t frame[114] = {[12] = 8, 0, 0x45, [17] = 100, [22] = 64, 17, [26] = 10, 0, 0, 2, 10, [39] = 80};
    for (unsigned i = 0; i < 4 && element->outputs && !element->output[0].pull; i++) {
        unsigned stripped = i % 2 * ETHER;
        struct rte_mbuf *mbuf = packet_new(frame + stripped, sizeof frame - stripped);
        struct packet p = packet_open(mbuf);
        packet_mark_network(&p, p.data + ETHER - stripped, IP);
        packet_close(&p);
        element_push(element, 0, &mbuf, 1);
        rig_wait(element->router, 300 * MILLISECOND);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    options.check = true;
    g_autofree char *text = g_strndup((const char *)data, size);
    struct router *router = rig_strays(data, size) ? NULL : rig_load(text);
    if (!router)
        return 0;
    g_autofree char *flat = graph_format(router->graph);
    struct graph *again = rig_parse(flat);
    g_assert(again && again->declarations->len == router->count);
    g_assert(again->connections->len == router->graph->connections->len);
    graph_free(again);
    g_autoptr(GError) error = NULL;
    if (is_contained(router) && router_start(router, NULL, &error))
        for (unsigned i = 0; i < router->count; i++)
            if (!strcmp(router->elements[i]->class_name, "Idle"))
                send_from(router->elements[i]);
    rig_finish(router);
    return 0;
}
