#include "elements/secret_hash.h"

#include <glib.h>
#include <sys/random.h>

#include "flow/key.h"

static uint64_t secret[3];

__attribute__((constructor)) static void choose_secret(void)
{
    if (getrandom(secret, sizeof secret, 0) != sizeof secret)
        g_error("the kernel gave no random bytes for a hash");
    secret[2] |= 1;
}

unsigned secret_hash(uint64_t first, uint64_t second)
{
    return flow_mix(flow_mix(first ^ secret[0], second ^ secret[1]), secret[2]);
}
