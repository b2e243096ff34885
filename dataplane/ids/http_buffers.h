/* The parts of an HTTP head as rules see them. */
#pragma once

#include "ids/http.h"
#include "ids/match.h"

/* Every line may gain a carriage return, and every part is there twice. */
enum { HTTP_BUFFERS_ROOM = 5 * HTTP_MAX_HEAD };

/* Sets the views of a head that are in `wanted`, laying them end to end in `room`. Returns the bytes used. */
size_t http_buffers_build(const struct http_head *head, unsigned wanted, uint8_t *room, struct view views[BUFFERS]);
