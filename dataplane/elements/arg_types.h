/* Argument types that several families of elements share. */
#pragma once

#include "engine/args.h"

struct ip_or_anno {
    uint32_t address;
    bool from_anno;
};

extern const struct arg_type arg_ip_or_anno;      /* struct ip_or_anno */
extern const struct arg_type arg_udp_port;        /* uint16_t in host order */
extern const struct arg_type arg_signed_duration; /* int64_t nanoseconds */

/* A duration that may have a sign. */
bool parse_time(const char *text, int64_t *nanoseconds, GError **error);
