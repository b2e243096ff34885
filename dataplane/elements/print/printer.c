#include "elements/print/printer.h"

#include "elements/dump/text_file.h"
#include "net/headers.h"

void printer_push(struct element *element, struct rte_mbuf **mbufs, unsigned count, describe_function *describe)
{
    const struct printer *self = element->state;
    for (unsigned i = 0; self->active && i < count; i++) {
        struct packet p = packet_open(mbufs[i]);
        g_autoptr(GString) line = g_string_new(self->label);
        if (line->len)
            g_string_append(line, ": ");
        if (self->timestamp) {
            append_time(line, packet_timestamp(&p));
            g_string_append(line, ": ");
        }
        describe(element, &p, line);
        fprintf(self->file, "%s\n", line->str);
    }
    element_push(element, 0, mbufs, count);
}

bool printer_start(struct element *element, GError **error)
{
    struct printer *self = element->state;
    return (self->file = self->path ? text_file_create(self->path, error) : stderr);
}

void printer_finish(struct element *element)
{
    const struct printer *self = element->state;
    if (self->path)
        text_file_close(element, self->file, self->path);
}

void append_ether_pair(GString *line, const struct packet *p)
{
    const struct eth_header *eth = (const void *)p->mac;
    char src[ADDRESS_TEXT], dst[ADDRESS_TEXT];
    if (packet_left(p, p->mac) >= (ptrdiff_t)sizeof *eth)
        g_string_append_printf(line, "%s > %s: ", format_ether(&eth->src, src), format_ether(&eth->dst, dst));
}

void append_contents(GString *line, const uint8_t *data, size_t length, enum contents contents, bool wrap)
{
    size_t group = contents == HEX_CONTENTS ? 4 : 8;
    for (size_t i = 0; contents != NO_CONTENTS && i < length; i++) {
        if (wrap && i % (6 * group) == 0)
            g_string_append(line, "\n  ");
        else if (i % group == 0 && (i || contents == ASCII_CONTENTS))
            g_string_append_c(line, ' ');
        if (contents == HEX_CONTENTS)
            g_string_append_printf(line, "%02x", data[i]);
        else
            g_string_append_c(line, g_ascii_isprint(data[i]) ? data[i] : '.');
    }
}

static const char *const contents_names[] = {"NONE", "HEX", "ASCII", NULL};

static bool parse_contents(struct element *element, const struct arg *arg, const char *text, void *field,
                           GError **error)
{
    bool hex;
    enum contents contents = NO_CONTENTS;
    while (contents_names[contents] && g_ascii_strcasecmp(contents_names[contents], text))
        contents++;
    if (!contents_names[contents]) {
        if (!parse_bool(text, &hex, NULL))
            return fail(error, "expected NONE, HEX or ASCII, not '%.80s'", text);
        contents = hex ? HEX_CONTENTS : NO_CONTENTS;
    }
    *(enum contents *)field = contents;
    return true;
}

static void format_contents(const struct arg *arg, const void *field, GString *out)
{
    g_string_append(out, contents_names[*(const enum contents *)field]);
}

const struct arg_type arg_contents = {"NONE, HEX or ASCII", sizeof(enum contents), parse_contents, format_contents};
