/* Click text, with every element's arguments. What loads must load again once it is flattened. */
#include "fuzz/rig.h"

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
    router_free(router);
    return 0;
}
