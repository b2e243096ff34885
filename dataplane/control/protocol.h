/* Click's ControlSocket protocol, version 1.3, apart from any socket. */
#pragma once

#include "control/server.h"

enum { COMMAND_MAX = 256 << 20 };

enum command_result {
    COMMAND_INCOMPLETE,
    COMMAND_DONE,
    COMMAND_QUIT,
    COMMAND_REPLACE, /* `data` is a configuration, and the answer is still to be given */
};

struct conversation {
    GString *in, *out;
    size_t taken;    /* bytes of `in` that have been dealt with */
    size_t searched; /* how far the present command is known not to end */
    bool after_cr;   /* so that a line feed which arrives later is not a line */
    bool ended;      /* the client will send no more */
    char *command;   /* the line whose data is still arriving */
    GString *data;
};

void protocol_greet(struct conversation *conversation);
enum command_result protocol_step(struct conversation *conversation, const struct server_user *user);
void protocol_answer_write(struct conversation *conversation, const char *handler, const GError *error);
