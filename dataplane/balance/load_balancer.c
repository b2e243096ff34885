#include "balance/balancer.h"

KERNEL balancer_visit(const struct balancer *self, const struct step *step, struct packet *p, struct flow_visit *visit)
{
    if (!visit->state) {
        int verdict = balancer_admit(step->element->state, step->port, visit, p->network);
        if (!visit->state)
            return verdict;
    }
    struct balanced_flow *flow = visit->state;
    enum flow_side side = flow_side(&flow->translation, visit->ref);
    if (unlikely(side == FLOW_NEITHER)) {
        visit->state = NULL;
        return DROP(BALANCER_TUPLE_TAKEN);
    }
    flow->progress =
        flow_tcp_advance(flow->progress, flow_segment(visit, p->network, visit->protocol == PROTO_TCP), side);
    if (flow->readdressed) {
        flow_translate(visit, &flow->translation, side, p->network);
        if (visit->plain || visit->key.version == 4)
            p->dst_ip = ((const struct ip_header *)p->network)->dst;
        else
            packet_set_dst_ip6(p, &((const struct ip6_header *)p->network)->dst);
    }
    return side == FLOW_BACKWARD ? self->reply_output : flow->output;
}

FLOW_ELEMENT(
    balancer, "LoadBalancer",
    .help =
        "Spreads IPv4 and IPv6 flows over back ends, and keeps each flow with its own when the set changes. Packets "
        "get the back end's address and port as their destination, and replies get the original ones back as their "
        "source. ICMP errors and fragments follow their flow. Only input 0 starts flows: on input 1, packets of "
        "unknown flows pass unchanged to the REPLY_OUTPUT. It needs the IP header marked.",
    .ports = "1-2/1-", .processing = "h/h", .item = balancer_add_item,
    .item_help = "BACK END: '[ADDRESS[:PORT]] [output N] [weight W]', such as '10.0.0.1:8080 weight 2' or "
                 "'[2001:db8::1]:80'. Without an address, packets only take the output.",
    ARGS(ARG(balancer, method, "METHOD", arg_choice, KEYWORD, "consistent",
             "With 'consistent', a change moves only the new flows of the back end that came or went, so several "
             "balancers agree. 'ecmp' is the hash-threshold of routers, with exact shares.",
             .choices = NAMES("consistent", "ecmp")),
         ARG(balancer, hash, "HASH", arg_choice, KEYWORD, "flow",
             "What chooses the back end: the 5-tuple, both addresses, or the source address.",
             .choices = NAMES("flow", "addresses", "source")),
         ARG(balancer, seed, "SEED", arg_unsigned, KEYWORD, "0",
             "For that hash. Balancers in series need different ones."),
         ARG(balancer, service_text, "VIP", arg_text, KEYWORD, NULL,
             "ADDRESS[:PORT]. Only flows to it are balanced, and other packets pass unchanged to output 0."),
         ARG(balancer, reply_output, "REPLY_OUTPUT", arg_unsigned, KEYWORD, NULL, "For replies. By default, the last."),
         ARG(balancer, timeout, "TIMEOUT", arg_duration, KEYWORD, "300", "An idle flow ends after this."),
         ARG(balancer, tcp_timeout, "TCP_TIMEOUT", arg_duration, KEYWORD, "86400",
             "The same, for TCP connections with data in both directions."),
         ARG(balancer, tcp_done_timeout, "TCP_DONE_TIMEOUT", arg_duration, KEYWORD, "240",
             "The same, after a reset or a FIN from each side."),
         FLOW_CAPACITY_ARG(balancer, capacity)),
    .handlers = balancer_handlers, REASONS("no back end", "table full", "in no flow", "tuple taken"),
    FIXED_UNTIL(balancer, flows),
    PROFILE(.reads = FIELD_TUPLE | FIELD_TRANSPORT_OTHER | FIELD_LENGTH,
            .writes = (FIELD_TUPLE & ~FIELD_PROTOCOL) | FIELD_ANNOTATIONS, .drops = true, .keeps = true),
    .link = balancer_link, .cleanup = balancer_cleanup);
