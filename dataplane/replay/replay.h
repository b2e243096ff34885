/* A program's net_null ports, fed from memory. Traffic goes into the first, and replies into the second. */
#pragma once

#include "traffic/tester.h"

struct replay_settings {
    unsigned ring;    /* packets that a receive queue holds; 0 for as many as the program asked for */
    unsigned buffers; /* sent mbufs that each transmit queue keeps before it frees them */
    unsigned shares[MAX_QUEUES], share_count; /* weights of the receive queues, if they are not equal */
};

/* Connects a new tester to the queues that exist now. It succeeds only once. */
struct tester *replay_connect(const struct traffic_spec *spec, struct replay_settings settings, GError **error);

/* Fails if the program has started more transmit queues since then, whose packets would not be counted. */
bool replay_check(GError **error);

/* Which ports were taken over, and whether the program polls them yet. */
struct json_t *replay_describe(void);

/* Serves the socket that WEIR_REPLAY_SOCKET names, from a thread of its own. */
void control_start(void);
