/* What an element does to a packet, for deciding which elements may run side by side. */
#pragma once

enum field {
    FIELD_ETHER = 1 << 0,
    FIELD_SRC_IP = 1 << 1,
    FIELD_DST_IP = 1 << 2,
    FIELD_PROTOCOL = 1 << 3,
    FIELD_TTL = 1 << 4,
    FIELD_IP_OTHER = 1 << 5, /* the rest of the network header, apart from its checksum */
    FIELD_SRC_PORT = 1 << 6,
    FIELD_DST_PORT = 1 << 7,
    FIELD_TRANSPORT_OTHER = 1 << 8, /* the rest of the transport header, apart from its checksum */
    FIELD_PAYLOAD = 1 << 9,
    FIELD_LENGTH = 1 << 10,
    FIELD_ANNOTATIONS = 1 << 11,

    FIELD_IP = FIELD_SRC_IP | FIELD_DST_IP | FIELD_PROTOCOL | FIELD_TTL | FIELD_IP_OTHER,
    FIELD_TUPLE = FIELD_SRC_IP | FIELD_DST_IP | FIELD_PROTOCOL | FIELD_SRC_PORT | FIELD_DST_PORT,
    FIELD_ALL = (1 << 12) - 1,
};

extern const char *const field_names[]; /* by bit, NULL-terminated */

/* An element that declares none is taken to do everything. */
struct profile {
    bool declared;
    unsigned reads, writes;
    bool drops;   /* or sends to another output */
    bool resizes; /* adds or removes headers */
    bool keeps;   /* its state depends on the packets that it has seen */
};

#define PROFILE(...) .profile = {.declared = true, __VA_ARGS__}
