/* ARPResponder and IP6NDAdvertiser. */
#include <stdio.h>

#include "elements/arp/arp.h"
#include "elements/ip6/icmp6.h"

/* An IPv4 prefix takes the first four bytes. */
struct answer {
    struct ip6_address address, mask;
    struct ether_address ether;
};

struct responder {
    GArray *answers; /* the most specific first */
};

static bool is_ip6(const struct element *element)
{
    return strcmp(element->class->name, "ARPResponder") != 0;
}

static GArray *answers_of(struct element *element)
{
    struct responder *self = element->state;
    if (!self->answers)
        self->answers = g_array_new(false, false, sizeof(struct answer));
    return self->answers;
}

static struct answer *answer_at(const GArray *answers, unsigned index)
{
    return &g_array_index(answers, struct answer, index);
}

static bool parse_range(struct element *element, const char *text, struct answer *answer, GError **error)
{
    *answer = (struct answer){0};
    if (is_ip6(element)) {
        struct ip6_prefix prefix;
        if (!parse_ip6_prefix(text, element_scope(element), &prefix, error))
            return false;
        answer->address = prefix.address;
        for (unsigned bit = 0; bit < prefix.length; bit++)
            answer->mask.bytes[bit / 8] |= 0x80 >> bit % 8;
    } else {
        struct ip_prefix prefix;
        if (!parse_ip_prefix(text, element_scope(element), &prefix, error))
            return false;
        memcpy(&answer->address, &prefix.address, sizeof prefix.address);
        memcpy(&answer->mask, &prefix.mask, sizeof prefix.mask);
    }
    for (size_t i = 0; i < sizeof answer->address; i++)
        answer->address.bytes[i] &= answer->mask.bytes[i];
    return true;
}

static const struct answer *find_answer(const GArray *answers, const void *address, size_t length)
{
    for (unsigned i = 0; i < answers->len; i++) {
        const struct answer *answer = answer_at(answers, i);
        size_t same = 0;
        while (same < length &&
               (((const uint8_t *)address)[same] & answer->mask.bytes[same]) == answer->address.bytes[same])
            same++;
        if (same == length)
            return answer;
    }
    return NULL;
}

static char *format_range(const struct element *element, const struct answer *answer)
{
    char text[ADDRESS_TEXT];
    if (!is_ip6(element))
        return g_strdup(format_ip_prefix((struct ip_prefix){load32(&answer->address), load32(&answer->mask)}, text));
    return g_strdup_printf("%s/%d", format_ip6(&answer->address, text),
                           __builtin_popcountll(load64(answer->mask.bytes)) +
                               __builtin_popcountll(load64(answer->mask.bytes + 8)));
}

static bool remove_range(GArray *answers, const struct answer *range)
{
    for (unsigned i = 0; i < answers->len; i++)
        if (!memcmp(answer_at(answers, i), range, offsetof(struct answer, ether)))
            return g_array_remove_index(answers, i);
    return false;
}

static bool set_answers(struct element *element, const char *text, bool warn, GError **error)
{
    g_auto(GStrv) words = split_words(text);
    struct ether_address ether;
    struct answer answer;
    unsigned last = g_strv_length(words) - 1;
    while (words[0] && last && !parse_ether(words[last], element_scope(element), &ether, NULL))
        last--;
    if (!words[0] || !parse_ether(words[last], element_scope(element), &ether, NULL))
        return fail(error, "'%.80s' has no Ethernet address", text);
    GArray *answers = answers_of(element);
    for (unsigned i = 0; words[i]; i++) {
        /* A name that stands alone gives both addresses. */
        if (i == last && words[1])
            continue;
        if (!parse_range(element, words[i], &answer, error))
            return false;
        answer.ether = ether;
        if (remove_range(answers, &answer) && warn) {
            g_autofree char *range = format_range(element, &answer);
            fprintf(stderr, "While configuring %s:\n  warning: multiple entries for %s\n", element->name, range);
        }
        unsigned at = answers->len;
        while (at && memcmp(&answer_at(answers, at - 1)->mask, &answer.mask, sizeof answer.mask) < 0)
            at--;
        g_array_insert_val(answers, at, answer);
    }
    return true;
}

static bool add_answers(struct element *element, const char *text, GError **error)
{
    return set_answers(element, text, true, error);
}

static struct rte_mbuf *answer_arp(const GArray *answers, const struct packet *p)
{
    const struct arp_header *query = arp_parse(p, ARP_REQUEST);
    const struct answer *answer = query ? find_answer(answers, &query->target_ip, sizeof query->target_ip) : NULL;
    if (!answer)
        return NULL;
    return arp_packet(
        ARP_REPLY, query->sender_ether,
        (struct arp_header){.sender_ether = answer->ether, query->target_ip, query->sender_ether, query->sender_ip});
}

/* RFC 4861, section 7.2.4. A host that is still testing its address is answered by way of all nodes. */
static struct rte_mbuf *answer_solicitation(const GArray *answers, const struct packet *p)
{
    static const struct ip6_address all_nodes = {{0xff, 2, [15] = 1}};
    struct ether_address asker;
    const struct nd_frame *query = nd_parse(*p, ICMP6_SOLICITATION, ND_SOURCE_ETHER, &asker);
    const struct answer *answer = query ? find_answer(answers, &query->target, sizeof query->target) : NULL;
    if (!answer)
        return NULL;
    bool testing = ip6_is_unspecified(&query->ip6.src);
    return nd_packet((struct nd_frame){{testing ? ip6_multicast_ether(&all_nodes) : asker, answer->ether},
                                       {.src = query->target, .dst = testing ? all_nodes : query->ip6.src},
                                       ICMP6_ADVERTISEMENT,
                                       .flags = ND_ROUTER | ND_OVERRIDE | (testing ? 0 : ND_SOLICITED),
                                       .target = query->target,
                                       .option = ND_TARGET_ETHER});
}

static struct rte_mbuf *answer_query(struct element *element, const struct packet *query)
{
    struct rte_mbuf *answer = (is_ip6(element) ? answer_solicitation : answer_arp)(answers_of(element), query);
    if (!answer)
        return NULL;
    struct packet p = packet_open(answer);
    packet_set_anno(&p, ANNO_VLAN_TCI, 2, packet_anno(query, ANNO_VLAN_TCI, 2));
    return packet_close(&p);
}

static void push(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count)
{
    element_answer(element, mbufs, count, answer_query);
}

static bool read_table(struct call *call)
{
    const GArray *answers = answers_of(call->element);
    for (unsigned i = 0; i < answers->len; i++) {
        g_autofree char *range = format_range(call->element, answer_at(answers, i));
        reply(call, "%s %s\n", range, format_ether(&answer_at(answers, i)->ether, (char[ADDRESS_TEXT]){0}));
    }
    return true;
}

static bool read_lookup(struct call *call)
{
    struct answer wanted;
    if (!parse_range(call->element, call->text, &wanted, call->error))
        return false;
    const struct answer *answer = find_answer(answers_of(call->element), &wanted.address, sizeof wanted.address);
    return !answer || reply(call, "%s", format_ether(&answer->ether, (char[ADDRESS_TEXT]){0}));
}

static bool write_add(struct call *call)
{
    return set_answers(call->element, call->text, false, call->error);
}

static bool write_remove(struct call *call)
{
    struct answer range;
    return parse_range(call->element, call->text, &range, call->error) &&
           (remove_range(answers_of(call->element), &range) ||
            fail(call->error, "there is no entry for %.80s", call->text));
}

static bool write_config(struct call *call)
{
    struct responder *self = call->state;
    g_autoptr(GArray) before = answers_of(call->element), arguments = split_arguments(call->text, call->element->place);
    self->answers = NULL;
    for (unsigned i = 0; i < arguments->len; i++) {
        if (!add_answers(call->element, g_array_index(arguments, struct argument, i).text, call->error)) {
            g_array_unref(answers_of(call->element));
            self->answers = g_steal_pointer(&before);
            return false;
        }
    }
    return true;
}

static void cleanup(struct element *element)
{
    g_array_unref(answers_of(element));
}

#define RESPONDER_CLASS                                                                                               \
    .ports = "1/1-2", .processing = "a/ah", .item = add_answers,                                                      \
    .item_help = "PREFIX... ETH: addresses, and the Ethernet address to give for them. One name may stand for both.", \
    HANDLERS(READ("table", read_table, "The entries."),                                                               \
             READ("lookup", read_lookup, "The answer for an address.", .parameter = true),                            \
             WRITE("add", write_add, "Adds an entry."), WRITE("remove", write_remove, "Removes a prefix."),           \
             READ_WRITE("config", read_table, write_config, "The entries. Writing replaces them all.")),              \
    REASONS("answered", "not for us"), .cleanup = cleanup, .push = push

ELEMENT(responder, "ARPResponder", .help = "Answers ARP requests. Other frames go to output 1, if there is one.", RESPONDER_CLASS);
ELEMENT_NAMED(nd_advertiser, responder, "IP6NDAdvertiser",
              .help = "Answers IPv6 neighbour solicitations. Other frames go to output 1, if there is one.", RESPONDER_CLASS);
