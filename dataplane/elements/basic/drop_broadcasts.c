#include "engine/kernel.h"

struct drop_broadcasts {
};

enum { DROP_BROADCASTS_NOT_UNICAST };

KERNEL drop_broadcasts_kernel(const struct drop_broadcasts *self, const struct step *step, struct packet *p)
{
    return unlikely(p->kind == FOR_BROADCAST || p->kind == FOR_MULTICAST) ? REJECT(DROP_BROADCASTS_NOT_UNICAST) : 0;
}

KERNEL_ELEMENT(drop_broadcasts, "DropBroadcasts",
    .help = "Rejects packets whose type annotation says that they came as link-level broadcasts or multicasts.",
    .ports = "1/1-2", .processing = "a/ah",
    REASONS("broadcast or multicast"), PROFILE(.reads = FIELD_ANNOTATIONS, .drops = true));
