/* IPv4 options (RFC 791, section 3.1). */
#pragma once

#include "net/headers.h"

enum { OPTION_END = 0, OPTION_NOTHING = 1, OPTION_RECORD_ROUTE = 7, OPTION_TIMESTAMP = 68, OPTION_COPIED = 0x80 };

/* The length of the option at `at`, in a header of `end` bytes: zero past the last one, and -1 if it is malformed. */
INLINE int ip_option_length(const uint8_t *header, unsigned at, unsigned end)
{
    if (at >= end || header[at] == OPTION_END)
        return 0;
    if (header[at] == OPTION_NOTHING)
        return 1;
    return at + 1 < end && header[at + 1] >= 2 && at + header[at + 1] <= end ? header[at + 1] : -1;
}
