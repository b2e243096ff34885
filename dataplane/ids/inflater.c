#include "ids/inflater.h"

#include <zlib.h>

enum { ZLIB_STATE_BYTES = 40 << 10, DETECT_HEADER = 32 };

struct inflater {
    z_stream stream;
    GByteArray *input;
    enum http_coding coding;
    uint32_t limit, produced;
    int status;
};

struct inflater *inflater_new(enum http_coding coding, uint32_t limit)
{
    struct inflater *inflater = g_new(struct inflater, 1);
    *inflater = (struct inflater){.input = g_byte_array_new(), .coding = coding, .limit = limit};
    inflater->status = inflateInit2(&inflater->stream, MAX_WBITS + DETECT_HEADER);
    return inflater;
}

void inflater_free(struct inflater *inflater)
{
    inflateEnd(&inflater->stream);
    g_byte_array_unref(inflater->input);
    g_free(inflater);
}

void inflater_feed(struct inflater *inflater, struct span input)
{
    if (!input.length)
        return;
    /* Many servers send "deflate" without its zlib wrapper: RFC 9110, 8.4.1.2. */
    if (!inflater->input->len && inflater->coding == CODING_DEFLATE && (*input.bytes & 0x0f) != Z_DEFLATED)
        inflateReset2(&inflater->stream, -MAX_WBITS);
    g_byte_array_append(inflater->input, input.bytes, input.length);
    inflater->stream.avail_in += input.length;
}

size_t inflater_read(struct inflater *inflater, uint8_t *out, size_t room)
{
    z_stream *stream = &inflater->stream;
    stream->next_out = out;
    stream->avail_out = MIN(room, inflater->limit - inflater->produced);
    while (stream->avail_out && inflater->input->len) {
        /* A gzip file may have several members. */
        if (inflater->status == Z_STREAM_END && stream->avail_in)
            inflater->status = inflateReset(stream);
        if (inflater->status != Z_OK)
            break;
        stream->next_in = inflater->input->data + inflater->input->len - stream->avail_in;
        int status = inflate(stream, Z_SYNC_FLUSH);
        if (status == Z_BUF_ERROR)
            break;
        inflater->status = status;
    }
    inflater->produced += stream->next_out - out;
    return stream->next_out - out;
}

bool inflater_failed(const struct inflater *inflater)
{
    if (inflater->status == Z_STREAM_END && !inflater->stream.avail_in)
        return false;
    return inflater->status != Z_OK || MAX(inflater->produced, inflater->input->len) >= inflater->limit;
}

size_t inflater_memory(const struct inflater *inflater)
{
    return ZLIB_STATE_BYTES + 2 * inflater->input->len;
}

void inflater_export(const struct inflater *inflater, GByteArray *out)
{
    pack_bytes(out, inflater->input->data, inflater->input->len);
}

struct inflater *inflater_import(struct unpacker *in, enum http_coding coding, uint32_t limit)
{
    struct inflater *inflater = inflater_new(coding, limit);
    struct span input;
    input.bytes = unpack_bytes(in, INT32_MAX, &input.length);
    inflater_feed(inflater, input);
    for (uint8_t discarded[4096]; inflater_read(inflater, discarded, sizeof discarded);)
        continue;
    return inflater; /* NOLINT(clang-analyzer-core.StackAddressEscape): each read sets zlib's output anew */
}
