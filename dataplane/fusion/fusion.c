#include <dlfcn.h>
#include <stdio.h>

#include "engine/internal.h"
#include "fusion/fusion.h"

static bool worth_fusing(const struct router *router)
{
    /* Cycles and traces are taken between elements, where a fused pass has no boundary. */
    if (options.fuse == FUSE_OFF || options.check || options.cycles || options.trace)
        return false;
    if (options.fuse == FUSE_ON)
        return true;
    for (unsigned i = 0; i < router->count && !options.simtime; i++)
        if (router->elements[i]->class->polls)
            return true;
    return false;
}

bool router_fuse(struct router *router, GError **error)
{
    if (!worth_fusing(router))
        return true;
    g_autoptr(GPtrArray) passes = plan_passes(router);
    if (!passes->len)
        return true;

    g_autofree char *source = generate_passes(passes);
    g_autoptr(GError) failure = NULL;
    void *library = compile_and_load(source, NULL, &failure);
    if (!library && options.fuse == FUSE_ON)
        return fail(error, "cannot fuse: %s", failure->message);
    if (!library) {
        fprintf(stderr, "weir-dp: running unfused, which is slower: %s\n", failure->message);
        return true;
    }

    for (unsigned i = 0; i < passes->len; i++) {
        const GPtrArray *members = ((struct pass *)passes->pdata[i])->members;
        struct element *head = members->pdata[0];
        g_autofree char *name = g_strdup_printf("weir_pass_%u", i);
        head->private->body = dlsym(library, name);
        head->private->member_count = members->len;
        head->members = g_memdup2(members->pdata, members->len * sizeof *members->pdata);
    }
    router->fused = true;
    return true;
}
