/* Frames through the elements and functions of paths.click. The first byte chooses the path. In the second, the low
 * bit leaves lengths as they are, and the next five set the pause between frames. */
#include "fuzz/rig.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    struct router *router = rig_paths();
    unsigned path = data[0], manner = data[1];
    for (data += 2, size -= 2; size;) {
        size_t length;
        const uint8_t *part = rig_next_part(&data, &size, &length);
        g_autofree uint8_t *frame = g_memdup2(part, length);
        if (!(manner & 1))
            rig_mend_length(frame, length);
        rig_send(router, path, frame, length, UINT64_C(1) << (manner >> 1 & 31));
    }
    return 0;
}
