/* Keeps BYTES for each flow under another function's NAME, as a member with a fault might. */
#include "flow/function.h"

#ifndef NAME
#define NAME "Impostor"
#define BYTES 0
#endif

struct impostor {
    struct flow_function *flows;
};

static const uint8_t impostor_bytes[] = {BYTES};

KERNEL impostor_visit(const struct impostor *self, const struct step *step, struct packet *p, struct flow_visit *visit)
{
    if (!visit->state && flow_create(visit))
        memcpy(visit->state, impostor_bytes, sizeof impostor_bytes);
    return 0;
}

static bool impostor_link(struct element *element, GError **error)
{
    static const struct flow_class kept = {.name = NAME, .version = 1, .size = sizeof impostor_bytes};
    struct impostor *self = element->state;
    self->flows = flow_join(element, &kept, self, 300 * SECOND, FLOW_DEFAULT_CAPACITY, error);
    return self->flows;
}

FLOW_ELEMENT(impostor, "Impostor", .help = "Writes another function's state.", .link = impostor_link);
