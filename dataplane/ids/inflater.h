/* Decompresses an HTTP body, up to a limit. zlib's state cannot be exported, so the input is kept and replayed. */
#pragma once

#include "ids/http.h"

struct inflater;

struct inflater *inflater_new(enum http_coding coding, uint32_t limit);
void inflater_free(struct inflater *inflater);
void inflater_feed(struct inflater *inflater, struct span input);
/* Returns the bytes written, and 0 once there are no more for now. */
size_t inflater_read(struct inflater *inflater, uint8_t *out, size_t room);
/* Whether it has stopped short of the body's end: at the limit, or at corrupt data. */
bool inflater_failed(const struct inflater *inflater);
size_t inflater_memory(const struct inflater *inflater);
void inflater_export(const struct inflater *inflater, GByteArray *out);
struct inflater *inflater_import(struct unpacker *in, enum http_coding coding, uint32_t limit);
