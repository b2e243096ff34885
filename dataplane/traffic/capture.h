/* A capture file in memory, as Ethernet frames that a port could carry. */
#pragma once

#include "traffic/spec.h"

struct captured_frame {
    size_t offset;
    unsigned length;
    double time; /* seconds after the first frame, never going backwards */
};

struct capture {
    GString *bytes;
    GArray *frames[MAX_QUEUES]; /* struct captured_frame; a pair of hosts keeps to one queue, as under symmetric RSS */
    unsigned count, longest;
    unsigned skipped; /* frames above MAX_FRAME, which only segmentation offload makes */
    bool has_answers; /* see is_answer */
};

bool capture_load(struct capture *capture, const char *path, unsigned queues, GError **error);
void capture_clear(struct capture *capture);

/* Whether a frame is ARP or ICMP, which is what a router sends back in place of forwarding. */
bool is_answer(const uint8_t *frame, unsigned length);
