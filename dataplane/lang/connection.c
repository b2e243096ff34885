/* Declarations and connections: lists of elements with their ports, joined by arrows. */
#include <string.h>

#include "lang/syntax.h"

struct range {
    unsigned first, last;
};

struct ports {
    GArray *ranges; /* NULL if no brackets were written */
    bool open;      /* "[]" or "[2-]": as many more as the other side needs */
};

/* One member of a comma-separated list. */
struct term {
    struct node node; /* its class is NULL unless the term declares an element */
    unsigned index[2];
    struct ports ports[2];
    bool group;
};

struct endpoint {
    unsigned node, port;
};

static void clear_term(void *pointer)
{
    struct term *term = pointer;
    g_clear_pointer(&term->ports[INPUT].ranges, g_array_unref);
    g_clear_pointer(&term->ports[OUTPUT].ranges, g_array_unref);
}

static struct term *term_at(const GArray *terms, unsigned index)
{
    return &g_array_index(terms, struct term, index);
}

static bool parse_ports(struct scanner *scanner, struct ports *ports, GError **error)
{
    if (!scan_accept(scanner, "["))
        return true;
    ports->ranges = g_array_new(false, false, sizeof(struct range));
    do {
        struct range range = {0};
        ports->open = scan_peek(scanner, "]");
        if (ports->open && ports->ranges->len)
            break;
        if (!ports->open && !scan_port(scanner, &range.first, error))
            return false;
        range.last = range.first;
        if (scan_accept(scanner, "-") && !(ports->open = scan_peek(scanner, "]")) &&
            !scan_port(scanner, &range.last, error))
            return false;
        if (range.last < range.first) {
            fail(error, "the port range %u-%u runs backwards", range.first, range.last);
            return locate(error, scanner->place);
        }
        g_array_append_val(ports->ranges, range);
    } while (scan_accept(scanner, ","));
    return scan_accept(scanner, "]") || scan_unexpected(scanner, "']'", error);
}

/* The scanner is past the opening parenthesis. */
static bool parse_group(struct parser *parser, struct term *term, GError **error)
{
    int outer[2] = {parser->tunnel[INPUT], parser->tunnel[OUTPUT]};
    for (int side = INPUT; side <= OUTPUT; side++) {
        struct node tunnel = {side == INPUT ? "input" : "output", .place = term->node.place};
        if (!add_node(parser, tunnel, &term->index[side], error))
            return false;
        parser->tunnel[side] = term->index[side];
    }
    if (!parse_statements(parser, error))
        return false;
    memcpy(parser->tunnel, outer, sizeof outer);
    term->group = true;
    return scan_accept(&parser->scanner, ")") || scan_unexpected(&parser->scanner, "')' to close the group", error);
}

static bool parse_element(struct parser *parser, struct term *term, GError **error)
{
    struct scanner *scanner = &parser->scanner, start = *scanner;
    struct node *node = &term->node;
    node->name = scan_identifier(scanner, parser->strings);
    if (node->name && g_ascii_isdigit(*node->name) && !node->name[strspn(node->name, "0123456789")])
        return scan_unexpected(&start, "an element", error);
    if (!node->name || !scan_accept(scanner, "::")) {
        bool is_class = !node->name || scan_peek(scanner, "(") ||
                        (!g_hash_table_contains(parser->body->elements, node->name) && find_class(parser, node->name));
        if (!is_class)
            return true;
        *scanner = start;
        node->anonymous = true;
    }
    if (!(node->class = parse_class(parser, NULL, error)))
        return false;
    node->name = node->name ? node->name : "";
    node->config_place = scanner->place;
    node->config = scan_peek(scanner, "(") ? scan_config(scanner, parser->strings, error) : "";
    return node->config;
}

static bool at_arrow(const struct scanner *scanner)
{
    return scan_peek(scanner, "->") || scan_peek(scanner, "=>");
}

static bool parse_term(struct parser *parser, struct term *term, bool starts_chain, GError **error)
{
    struct scanner *scanner = &parser->scanner;
    if (!parse_ports(scanner, &term->ports[INPUT], error))
        return false;
    term->node.place = scanner->place;
    if (scan_accept(scanner, "("))
        return parse_group(parser, term, error) && parse_ports(scanner, &term->ports[OUTPUT], error);
    if (scan_at_identifier(scanner) || scan_peek(scanner, "{"))
        return parse_element(parser, term, error) && parse_ports(scanner, &term->ports[OUTPUT], error);

    /* Inside braces or a group, `input` may be left out at the start of a chain and `output` at its end. */
    bool implied = starts_chain ? at_arrow(scanner) || (scan_peek(scanner, ",") && term->ports[INPUT].ranges)
                                : strchr(";,)}|", *scanner->next) != NULL;
    if (!implied || parser->tunnel[INPUT] < 0)
        return scan_unexpected(scanner, "an element", error);
    term->node.name = starts_chain ? "input" : "output";
    if (starts_chain) {
        term->ports[OUTPUT] = term->ports[INPUT];
        term->ports[INPUT] = (struct ports){0};
    }
    return true;
}

static bool find_element(const struct parser *parser, const char *name, unsigned *index)
{
    int tunnel = !strcmp(name, "input") ? parser->tunnel[INPUT] : !strcmp(name, "output") ? parser->tunnel[OUTPUT] : -1;
    void *found = GINT_TO_POINTER(tunnel);
    if (tunnel < 0 && !g_hash_table_lookup_extended(parser->body->elements, name, NULL, &found))
        return false;
    *index = GPOINTER_TO_UINT(found);
    return true;
}

static bool resolve(struct parser *parser, struct term *term, GError **error)
{
    const struct node *node = &term->node;
    unsigned *index = &term->index[INPUT];
    bool known = !node->anonymous && find_element(parser, node->name, index);
    if (node->class && known) {
        struct place first = node_at(parser->body, *index)->place;
        return fail(error, "redeclaration of element '%.80s'\n%s:%u: element '%.80s' previously declared here",
                    node->name, first.file, first.line, node->name);
    }
    if (!node->class && !known) {
        fail(error, "'%.80s' is neither a declared element nor an element class", node->name);
        return suggest_class(parser, node->name, true, error);
    }
    if (node->class && !add_node(parser, *node, index, error))
        return false;
    term->index[OUTPUT] = *index;
    return true;
}

/* In a statement without arrows, "a, b :: Class" declares both. */
static void share_declarations(GArray *terms)
{
    for (unsigned i = terms->len - 1; i > 0; i--) {
        struct node *node = &term_at(terms, i - 1)->node, next = term_at(terms, i)->node;
        if (node->name && !node->class && next.class && !next.anonymous)
            *node = (struct node){node->name, next.config, next.class, node->place, next.config_place};
    }
}

static GArray *parse_terms(struct parser *parser, bool starts_chain, GError **error)
{
    g_autoptr(GArray) terms = g_array_new(false, true, sizeof(struct term));
    g_array_set_clear_func(terms, clear_term);
    do {
        if (terms->len >= MAX_ELEMENTS) {
            scan_unexpected(&parser->scanner, "the end of a list that has a million elements", error);
            return NULL;
        }
        g_array_set_size(terms, terms->len + 1);
        if (!parse_term(parser, term_at(terms, terms->len - 1), starts_chain, error))
            return NULL;
    } while (scan_accept(&parser->scanner, ","));
    if (starts_chain && !at_arrow(&parser->scanner))
        share_declarations(terms);
    for (unsigned i = 0; i < terms->len; i++) {
        struct term *term = term_at(terms, i);
        if (!term->group && !resolve(parser, term, error)) {
            locate(error, term->node.place);
            return NULL;
        }
    }
    return g_steal_pointer(&terms);
}

/* The ports on one side of an arrow. */
struct fan {
    GArray *endpoints;
    unsigned open_lists, open_at; /* open_at is the endpoint after which an open list goes on */
};

static bool add_range(struct fan *fan, unsigned node, struct range range, GError **error)
{
    for (unsigned port = range.first; port <= range.last; port++)
        g_array_append_val(fan->endpoints, ((struct endpoint){node, port}));
    return fan->endpoints->len <= MAX_CONNECTIONS ||
           fail(error, "the configuration has more than %d connections", MAX_CONNECTIONS);
}

static bool gather(const struct parser *parser, const GArray *terms, enum side side, struct fan *fan, GError **error)
{
    for (unsigned i = 0; i < terms->len; i++) {
        const struct term *term = term_at(terms, i);
        const struct ports *ports = &term->ports[side];
        unsigned node = term->index[side];
        if ((int)node == parser->tunnel[side])
            return fail(error, side == INPUT ? "nothing can lead to 'input'" : "nothing can leave 'output'");
        /* Without brackets, a group offers all the ports that its inside uses. */
        unsigned count = term->group ? node_at(parser->body, node)->ports[!side] : 1;
        if (!ports->ranges && count && !add_range(fan, node, (struct range){0, count - 1}, error))
            return false;
        for (unsigned j = 0; ports->ranges && j < ports->ranges->len; j++)
            if (!add_range(fan, node, g_array_index(ports->ranges, struct range, j), error))
                return false;
        fan->open_lists += ports->open;
        fan->open_at = ports->open ? fan->endpoints->len - 1 : fan->open_at;
    }
    return fan->endpoints->len || fail(error, "the group has no %s", side == INPUT ? "input" : "output");
}

static bool widen(struct fan *fan, unsigned wanted, GError **error)
{
    if (!fan->open_lists || wanted <= fan->endpoints->len)
        return true;
    unsigned extra = wanted - fan->endpoints->len;
    struct endpoint last = g_array_index(fan->endpoints, struct endpoint, fan->open_at);
    if (last.port + extra > MAX_PORT)
        return fail(error, "an element has no port above %d", MAX_PORT);
    g_autofree struct endpoint *more = g_new(struct endpoint, extra);
    for (unsigned i = 0; i < extra; i++)
        more[i] = (struct endpoint){last.node, last.port + 1 + i};
    g_array_insert_vals(fan->endpoints, fan->open_at + 1, more, extra);
    return true;
}

static bool join(struct parser *parser, GArray *const terms[2], bool pairwise, struct place place, GError **error)
{
    g_autoptr(GArray) to = g_array_new(false, false, sizeof(struct endpoint));
    g_autoptr(GArray) from = g_array_new(false, false, sizeof(struct endpoint));
    struct fan fans[2] = {[INPUT] = {to}, [OUTPUT] = {from}};
    if (!gather(parser, terms[INPUT], INPUT, &fans[INPUT], error) ||
        !gather(parser, terms[OUTPUT], OUTPUT, &fans[OUTPUT], error))
        return false;
    if (fans[INPUT].open_lists + fans[OUTPUT].open_lists > 1)
        return fail(error, "only one port list of a connection can be left open");
    for (int side = INPUT; side <= OUTPUT; side++) {
        const struct term *only = terms[side]->len == 1 ? term_at(terms[side], 0) : NULL;
        fans[side].open_lists += pairwise && only && !only->group && !only->ports[side].ranges;
        if (!widen(&fans[side], fans[!side].endpoints->len, error))
            return false;
    }
    if (from->len > 1 && to->len > 1 && !pairwise)
        return fail(error, "connecting several outputs to several inputs takes '=>'");
    if (from->len > 1 && to->len > 1 && from->len != to->len)
        return fail(error, "%u outputs cannot be paired with %u inputs", from->len, to->len);
    if ((parser->connections += MAX(from->len, to->len)) > MAX_CONNECTIONS)
        return fail(error, "the configuration has more than %d connections", MAX_CONNECTIONS);

    for (unsigned i = 0; i < MAX(from->len, to->len); i++) {
        struct endpoint a = g_array_index(from, struct endpoint, i % from->len);
        struct endpoint b = g_array_index(to, struct endpoint, i % to->len);
        g_array_append_val(parser->body->connections, ((struct connection){a.node, a.port, b.node, b.port, place}));
        unsigned *outputs = &node_at(parser->body, a.node)->ports[OUTPUT];
        unsigned *inputs = &node_at(parser->body, b.node)->ports[INPUT];
        *outputs = MAX(*outputs, a.port + 1);
        *inputs = MAX(*inputs, b.port + 1);
    }
    return true;
}

static bool check_no_ports(const GArray *terms, enum side side, GError **error)
{
    for (unsigned i = 0; i < terms->len; i++) {
        if (term_at(terms, i)->ports[side].ranges) {
            fail(error, side == INPUT ? "no arrow leads to this input port" : "no arrow leaves this output port");
            return locate(error, term_at(terms, i)->node.place);
        }
    }
    return true;
}

bool parse_connection(struct parser *parser, GError **error)
{
    struct scanner *scanner = &parser->scanner;
    g_autoptr(GArray) left = parse_terms(parser, true, error);
    if (!left || !check_no_ports(left, INPUT, error))
        return false;
    while (at_arrow(scanner)) {
        struct place place = scanner->place;
        bool pairwise = scan_peek(scanner, "=>");
        scan_accept(scanner, pairwise ? "=>" : "->");
        g_autoptr(GArray) right = parse_terms(parser, false, error);
        if (!right || !join(parser, (GArray *[]){[INPUT] = right, [OUTPUT] = left}, pairwise, place, error))
            return locate(error, place);
        g_array_unref(left);
        left = g_steal_pointer(&right);
    }
    return check_no_ports(left, OUTPUT, error);
}
