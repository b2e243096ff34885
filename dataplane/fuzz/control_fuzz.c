/* The control socket's protocol, arriving in pieces, and through it the handlers of paths.click. */
#include "control/protocol.h"
#include "fuzz/rig.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (rig_strays(data, size))
        return 0;
    const struct server_user user = {.element = rig_paths()->root};
    g_autoptr(GString) in = g_string_new(NULL);
    g_autoptr(GString) out = g_string_new(NULL);
    g_autoptr(GString) payload = g_string_new(NULL);
    struct conversation conversation = {.in = in, .out = out, .data = payload};
    for (enum command_result result = COMMAND_INCOMPLETE; size && result != COMMAND_QUIT;) {
        size_t length;
        const uint8_t *part = rig_next_part(&data, &size, &length);
        g_string_append_len(in, (const char *)part, (gssize)length);
        conversation.ended = !size;
        do
            result = protocol_step(&conversation, &user);
        while (result == COMMAND_DONE || result == COMMAND_REPLACE);
    }
    g_free(conversation.command);
    return 0;
}
