/* What other elements may ask of the queues around them. */
#pragma once

#include "engine/element.h"

/* The nearest queues downstream, or upstream. *only tells whether every path ends in one. Call it from `link` on. */
GPtrArray *queues_near(struct element *element, bool downstream, bool *only);

bool is_queue(const struct element *element);
unsigned queue_length(const struct element *element);

/* How many more packets it wants: what fits, or UINT_MAX from the kinds that do not hold back their sources. */
unsigned queue_demand(const struct element *element);
