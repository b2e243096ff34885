/* Filter expressions and ClassBench lines, one on each line, and then frames for them to judge. */
#include "filter/filter.h"
#include "filter/rules.h"
#include "fuzz/rig.h"

static void judge(const struct filter *filter, const uint8_t *frame, size_t size)
{
    enum { ETHER = 14, IP = 20 };
    if (size < ETHER + IP)
        return;
    struct rte_mbuf *mbuf = packet_new(frame, size);
    struct packet p = packet_open(mbuf);
    rig_mend_length(p.data, size);
    packet_mark_network(&p, p.data + ETHER, IP);
    packet_close(&p);
    int verdict;
    filter_judge(filter, &mbuf, 1, &verdict);
    packets_free(&mbuf, 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct router *names;
    names = names ?: rig_load("AddressInfo(lan 10.0.0.1/24 fd00::1/64 2:0:0:0:0:1); PortInfo(web 80)");
    size_t length;
    const uint8_t *part = rig_next_part(&data, &size, &length);
    if (rig_strays(part, length))
        return 0;
    g_autofree char *text = g_strndup((const char *)part, length);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    struct rules *rules = rules_new(4, element_scope(names->root));
    for (char **line = lines; *line; line++) {
        g_autoptr(GError) error = NULL;
        const char *rest = *line;
        struct formula *formula = **line == '@' ? classbench_parse(&rest, true, NULL) : NULL;
        if (formula)
            formula_unref(formula);
        else if (rules_read(rules, *line, (struct place){"rules", 1}, &error) == !!error)
            g_error("the result and the error disagree");
    }
    g_autoptr(GString) out = g_string_new(NULL);
    rules_print_json(rules, out);
    rules_print_program(rules, out);
    g_autoptr(GError) error = NULL;
    struct filter *filter = filter_new(rules, &error);
    while (filter && size) {
        part = rig_next_part(&data, &size, &length);
        judge(filter, part, length);
    }
    if (filter)
        filter_free(filter);
    return 0;
}
