#include "engine/router.h"
#include "nat/rewriter.h"

struct icmp_rewriter_map {
    struct rewriter *rewriter;
    int first_output; /* -1 sends everything to output 0 */
};

struct icmp_rewriter {
    char *names;
    bool dst_anno;
    int16_t reply_anno;
    struct icmp_rewriter_map *maps;
    unsigned map_count;
};

enum { ICMP_REWRITER_UNMAPPED, ICMP_REWRITER_NOT_ICMP };

KERNEL icmp_rewriter_kernel(const struct icmp_rewriter *self, const struct step *step, struct packet *p)
{
    struct flow_key outer, quoted, to;
    struct flow_layout layout = flow_key_parse(p->network, MAX(packet_left(p, p->network), 0), &outer);
    if (outer.version != 4 || outer.protocol != PROTO_ICMP)
        return DROP(ICMP_REWRITER_NOT_ICMP);
    if (layout.kind != FLOW_ICMP_ERROR || flow_key_quoted(p->network, layout, &quoted).kind == FLOW_MALFORMED)
        return REJECT(ICMP_REWRITER_UNMAPPED);

    struct flow_key from = flow_key_reverse(&quoted);
    for (const struct icmp_rewriter_map *map = self->maps; map < self->maps + self->map_count; map++) {
        struct flow_visit visit;
        bool backward;
        const struct mapping *found = rewriter_enter(map->rewriter, &from, &visit, &to, &backward);
        struct mapping mapping = found ? *found : (struct mapping){0};
        visit.state = NULL;
        flow_leave(&visit);
        if (!found)
            continue;
        flow_rewrite_error(p->network, layout, &from, &to);
        if (self->dst_anno && outer.destination.ip == from.destination.ip)
            p->dst_ip = to.destination.ip;
        if (self->reply_anno != REWRITER_NO_ANNO && backward)
            packet_set_anno_byte(p, self->reply_anno, mapping.reply_anno);
        return map->first_output < 0 ? 0 : map->first_output + mapping.outputs[backward];
    }
    return REJECT(ICMP_REWRITER_UNMAPPED);
}

#ifndef WEIR_FUSED
static bool icmp_rewriter_add(struct element *element, char *word, GError **error)
{
    struct icmp_rewriter *self = element->state;
    char *colon = strchr(word, ':');
    uint64_t first = 0;
    if (colon)
        *colon = '\0';
    struct element *named = router_find(element, word, error);
    if (!named || !rewriter_of(named, error) || (colon && !parse_unsigned(colon + 1, UINT16_MAX, &first, error)))
        return false;
    if (colon && first + named->outputs > element->outputs)
        return fail(error, "'%s:%s' needs %u outputs", word, colon + 1, (unsigned)first + named->outputs);
    flow_reach(element, named);
    self->maps[self->map_count++] = (struct icmp_rewriter_map){named->state, colon ? (int)first : -1};
    return true;
}

static bool icmp_rewriter_link(struct element *element, GError **error)
{
    struct icmp_rewriter *self = element->state;
    if (!arg_given(element, "REPLY_ANNO"))
        self->reply_anno = REWRITER_NO_ANNO;
    g_auto(GStrv) words = split_words(self->names);
    self->maps = g_new(struct icmp_rewriter_map, g_strv_length(words));
    for (char **word = words; *word; word++)
        if (!icmp_rewriter_add(element, *word, error))
            return false;
    return self->map_count || fail(error, "it needs at least one rewriter");
}

static void icmp_rewriter_cleanup(struct element *element)
{
    g_free(((struct icmp_rewriter *)element->state)->maps);
}
#endif

KERNEL_ELEMENT(icmp_rewriter, "ICMPRewriter",
               .help = "Translates ICMP errors about flows that rewriters have mapped: the quoted packet, and the error's own "
                       "addresses where they are the flow's. Other ICMP goes to output 1, if there is one.",
               .ports = "1/1-", .processing = "a/ah",
               ARGS(ARG(icmp_rewriter, names, "MAPS", arg_text, REQUIRED, NULL,
                        "Rewriters, separated by spaces. With NAME:N, an error leaves on N plus its mapping's output."),
                    ARG(icmp_rewriter, dst_anno, "DST_ANNO", arg_bool, KEYWORD, "true", "Sets the destination annotation."),
                    ARG(icmp_rewriter, reply_anno, "REPLY_ANNO", arg_anno, KEYWORD, NULL,
                        "Gets the value that the rewriter's REPLY_ANNO stored.", .width = 1)),
               REASONS("no mapping", "not ICMP"), .link = icmp_rewriter_link, .cleanup = icmp_rewriter_cleanup);
