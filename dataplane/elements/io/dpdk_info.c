#include "io/port.h"

static bool configure(struct element *element, GError **error)
{
    *pool_request(element->router) = *(struct pool_request *)element->state;
    return true;
}

ELEMENT(pool_request, "DPDKInfo",
    .help = "Sizes each port's pool of buffers. Without it, a pool fits the port's rings with 8192 to spare.",
    .ports = "0/0",
    ARGS(ARG(pool_request, mbufs, "NB_MBUF", arg_unsigned, POSITIONAL, NULL, "Buffers in the pool.", .min = BATCH_MAX),
         ARG(pool_request, data_room, "MBUF_SIZE", arg_unsigned, KEYWORD, NULL, "Bytes in each, with the headroom.",
             .min = 2 * PACKET_HEADROOM, .max = UINT16_MAX - 1),
         ARG(pool_request, cache, "MBUF_CACHE_SIZE", arg_unsigned, KEYWORD, NULL, "Buffers that each thread keeps.",
             .min = 1, .max = 512)),
    .configure = configure);
