/* TCP sequence numbers after a proxy has changed the length of some payload. */
#pragma once

#include "nat/rewriter.h"

enum { SEQUENCE_STEPS = 8 };

/* For one direction. Bytes from a step's `from` on move by its `by`, and those before the first step by `base`. */
struct sequence_shift {
    uint32_t base, count;
    struct sequence_step {
        uint32_t from, by;
    } steps[SEQUENCE_STEPS];
};

struct sequence_shifts {
    struct sequence_shift directions[2];
};

/* The bytes that the visit's side sends from `from` on move by `by` more. Saying so again changes nothing. */
void sequence_add_shift(struct rewriter *self, const struct flow_visit *visit, bool backward, uint32_t from,
                        int32_t by);

/* Changes the sequence number, the acknowledgement and SACK blocks. `length` bytes are readable at `tcp`. */
void sequence_apply(struct sequence_shifts *shifts, bool backward, struct tcp_header *tcp, uint32_t length);
