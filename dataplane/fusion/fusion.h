/* Fusion: neighbouring kernels become one pass over the batch, in C that is generated and compiled at load time. */
#pragma once

#include "engine/router.h"

/* Replaces the bodies of the elements where passes start. Under --fuse=auto, a host that cannot compile runs unfused.
 */
bool router_fuse(struct router *router, GError **error);

/* The kernels that a packet can go through without leaving the loop. They form no cycle. */
struct pass {
    GPtrArray *members;  /* of struct element; the first is where packets enter */
    GArray *main_output; /* for each member, the port on the path that most packets are expected to take */
    unsigned usual_member, usual_port; /* where that path leaves the pass */
};

static inline bool needs_prepare(const struct element *element)
{
    return element->class->staged && !element->skips_prepare;
}

/* Returns struct passes, which the array owns. */
GPtrArray *plan_passes(const struct router *router);

/* The member that an output leads to, or -1 if it leaves the pass. */
int pass_follow(const struct pass *pass, const struct element *element, unsigned port);

/* The C for functions weir_pass_0, weir_pass_1 and so on. It holds no text of the user's. */
char *generate_passes(const GPtrArray *passes);

/* The file that holds a class's kernel, or NULL if it is not on this host. */
char *kernel_source(const struct element_class *class);

/* Returns a handle for dlsym, from the cache if it can. `flags` are further compiler flags, NULL-terminated, or NULL.
 */
void *compile_and_load(const char *source, const char *const *flags, GError **error);
