/* Snort rules, and then frames for an IPS to inspect with them. */
#include "fuzz/rig.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t length;
    const uint8_t *part = rig_next_part(&data, &size, &length);
    if (rig_strays(part, length) && memmem(part, length, "nclude", strlen("nclude")))
        return 0;
    g_autofree char *rules = quote((const char *)part, length);
    g_autofree char *text = g_strdup_printf("Idle -> paths :: Null -> MarkIPHeader(14) "
                                            "-> IPS(RULE %s, QUIET true, CAPACITY 64) -> Discard",
                                            rules);
    struct router *router = rig_load(text);
    if (!router)
        return 0;
    g_autoptr(GError) error = NULL;
    if (router->count != 5 || !router_start(router, NULL, &error))
        g_error("the rules reached beyond their argument, or the IPS did not start");
    while (size) {
        part = rig_next_part(&data, &size, &length);
        g_autofree uint8_t *frame = g_memdup2(part, length);
        rig_mend_length(frame, length);
        rig_send(router, 0, frame, length, MILLISECOND);
    }
    rig_finish(router);
    return 0;
}
