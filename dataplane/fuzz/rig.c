#include "fuzz/rig.h"

#include <sanitizer/lsan_interface.h>

#include "io/eal.h"
#include "net/headers.h"

enum { INPUTS_FOR_EACH_ROUTER = 2000, ROUNDS = 4, ETHER = 14 };

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    options.simtime = true;
    options.fuse = FUSE_OFF;
    clock_begin_calibration();
    if (!eal_start(&(struct eal_setup){.megabytes = 256}, NULL))
        g_error("cannot start DPDK");
    clock_end_calibration();
    workers_init();
    return 0;
}

bool rig_strays(const uint8_t *data, size_t size)
{
    for (size_t i = 0; i + 1 < size; i++)
        if (data[i] == '/' && g_ascii_isalpha(data[i + 1]) && (!i || !g_ascii_isalnum(data[i - 1])))
            return true;
    return false;
}

struct graph *rig_parse(const char *text)
{
    static const char **classes;
    classes = classes ?: class_names();
    g_autoptr(GError) error = NULL;
    struct graph *graph = graph_parse(text, "config", NAMES(NULL), classes, &error);
    g_assert(!graph != !error);
    return graph;
}

struct router *rig_load(const char *text)
{
    g_autoptr(GError) error = NULL;
    struct graph *graph = rig_parse(text);
    struct router *router = graph ? router_new(graph, &error) : NULL;
    g_assert(!graph || !router != !error);
    return router;
}

struct router *rig_paths(void)
{
    static struct router *router;
    static unsigned uses;
    if (uses++ % INPUTS_FOR_EACH_ROUTER)
        return router;
    if (router) {
        rig_finish(router);
        if (__lsan_do_recoverable_leak_check())
            g_error("memory has leaked");
    }
    GError *error = NULL;
    g_autofree const char **classes = class_names();
    struct graph *graph = graph_load("paths.click", NAMES(NULL), classes, &error);
    if (!graph || !(router = router_new(graph, &error)) || !router_start(router, NULL, &error))
        g_error("%s", error->message);
    return router;
}

void rig_finish(struct router *router)
{
    router_free(router);
    if (!ledger_balances())
        g_error("the ledger does not balance");
}

void rig_send(struct router *router, unsigned path, const uint8_t *frame, size_t size, uint64_t pause)
{
    struct element *paths = router_find(router->root, "paths", NULL);
    struct rte_mbuf *mbuf = packet_new(frame, size);
    if (mbuf)
        element_push(paths, path % paths->outputs, &mbuf, 1);
    rig_wait(router, pause);
}

void rig_wait(struct router *router, uint64_t pause)
{
    clock_simulate_until(time_now() + pause);
    timers_fire(this_worker);
    for (unsigned i = 0; i < ROUNDS * router->tasks->len; i++) {
        struct task *task = router->tasks->pdata[i % router->tasks->len];
        if (task->active)
            task->run(task);
    }
}

const uint8_t *rig_next_part(const uint8_t **data, size_t *size, size_t *length)
{
    static const char separator[] = "~~~~";
    const uint8_t *part = *data, *end = memmem(part, *size, separator, strlen(separator));
    *length = end ? (size_t)(end - part) : *size;
    size_t taken = *length + (end ? strlen(separator) : 0);
    *data += taken;
    *size -= taken;
    return part;
}

void rig_mend_length(uint8_t *frame, size_t size)
{
    if (size < ETHER + sizeof(struct ip_header))
        return;
    bool six = frame[ETHER] >> 4 == 6;
    uint16_t length = g_htons(size - ETHER - (six ? sizeof(struct ip6_header) : 0));
    memcpy(frame + ETHER + (six ? 4 : 2), &length, sizeof length);
}
