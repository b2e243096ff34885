#include <stdio.h>

#include "nat/sequence.h"

struct ftp_port_mapper {
    struct element *control, *data;
    unsigned input;
};

enum { PORT_NUMBERS = 6, LONGEST_ARGUMENT = sizeof "255,255,255,255,255,255" };

/* RFC 959, section 4.1.2. */
struct port_command {
    uint32_t start, end; /* of the argument, from the IP header */
    uint8_t numbers[PORT_NUMBERS];
};

static bool parse_command(const uint8_t *ip, uint32_t at, uint32_t length, struct port_command *command)
{
    if (at + strlen("PORT ") > length || g_ascii_strncasecmp((const char *)ip + at, "PORT ", strlen("PORT ")))
        return false;
    for (at += strlen("PORT "); at < length && ip[at] == ' ';)
        at++;
    command->start = at;
    for (unsigned i = 0; i < PORT_NUMBERS; i++, at++) {
        unsigned number = 0, first = at;
        while (at < length && g_ascii_isdigit(ip[at]) && number <= UINT8_MAX)
            number = number * 10 + ip[at++] - '0';
        if (at == first || at == length || number > UINT8_MAX)
            return false;
        if (i + 1 < PORT_NUMBERS ? ip[at] != ',' : ip[at] != '\r' && ip[at] != '\n')
            return false;
        command->numbers[i] = number;
        command->end = at;
    }
    return true;
}

/* Writes the argument that names the data connection as the server will see it, and returns its length, or 0. */
static unsigned map_data_connection(const struct ftp_port_mapper *self, const struct flow_key *control,
                                    const struct port_command *command, char argument[LONGEST_ARGUMENT])
{
    struct flow_visit visit;
    struct flow_key data = *control, to;
    bool backward = false;
    const struct mapping *mapping = rewriter_enter(self->control->state, control, &visit, &to, &backward);
    uint8_t reply_anno = mapping ? mapping->reply_anno : 0;
    flow_leave(&visit);
    if (!mapping)
        return 0;

    struct rewriter *rewriter = self->data->state;
    data.source.ip = load32(command->numbers);
    data.source_port = load16(command->numbers + 4);
    data.destination_port = be16(be16(control->destination_port) - 1);
    mapping = rewriter_enter(rewriter, &data, &visit, &to, &backward);
    if (!visit.state) {
        rewriter_admit(rewriter, self->input, &visit, reply_anno);
        mapping = visit.state;
        if (mapping)
            to = rewriter_target(&visit, &data, false);
        if (mapping && rewriter->evicts)
            rewriter_enqueue(rewriter, visit.flow, visit.state, visit.now);
    }
    flow_leave(&visit);
    if (!mapping)
        return 0;
    const uint8_t *address = to.source.bytes;
    return snprintf(argument, LONGEST_ARGUMENT, "%u,%u,%u,%u,%u,%u", address[0], address[1], address[2], address[3],
                    be16(to.source_port) >> 8, be16(to.source_port) & 0xff);
}

static void shift_control_connection(const struct ftp_port_mapper *self, const struct flow_key *key, uint32_t from,
                                     int by)
{
    struct flow_visit visit;
    struct flow_key to;
    bool backward;
    if (rewriter_enter(self->control->state, key, &visit, &to, &backward))
        sequence_add_shift(self->control->state, &visit, backward, from, by);
    flow_leave(&visit);
}

static uint16_t tcp_sum(const struct ip_header *ip, const struct tcp_header *tcp, uint32_t length)
{
    return checksum_fold(checksum_add(ip_pseudo_sum(ip->src, ip->dst, PROTO_TCP, length), tcp, length));
}

static void map_packet(const struct ftp_port_mapper *self, struct rte_mbuf **mbuf)
{
    struct packet p = packet_open(*mbuf);
    if (!p.network)
        return;
    ptrdiff_t network = p.network - p.data;
    struct flow_key key;
    struct flow_layout layout = flow_key_parse(p.network, MAX(packet_left(&p, p.network), 0), &key);
    if (layout.kind != FLOW_PORTS || layout.fragmented || key.version != 4 || key.protocol != PROTO_TCP)
        return;
    uint32_t payload =
        layout.transport + MAX(tcp_header_length((void *)(p.network + layout.transport)), sizeof(struct tcp_header));
    struct port_command command;
    char argument[LONGEST_ARGUMENT];
    if (!parse_command(p.network, payload, layout.length, &command) || !packet_make_room(mbuf, 0, LONGEST_ARGUMENT))
        return;
    unsigned size = map_data_connection(self, &key, &command, argument);
    if (!size)
        return;

    p = packet_open(*mbuf);
    p.network = p.data + network;
    struct ip_header *ip = (struct ip_header *)p.network;
    struct tcp_header *tcp = (struct tcp_header *)(p.network + layout.transport);
    int growth = (int)size - (int)(command.end - command.start);
    uint32_t delta = (uint16_t)~tcp_sum(ip, tcp, layout.length - layout.transport);
    memmove(p.network + command.end + growth, p.network + command.end, layout.length - command.end);
    memcpy(p.network + command.start, argument, size);
    p.length = p.network - p.data + layout.length + growth;
    ip->checksum = checksum_replace(ip->checksum, ip->length, be16(layout.length + growth));
    ip->length = be16(layout.length + growth);
    delta += tcp_sum(ip, tcp, layout.length + growth - layout.transport);
    tcp->checksum = flow_adjust_checksum(tcp->checksum, checksum_fold32(delta));
    packet_close(&p);
    shift_control_connection(self, &key, be32(tcp->sequence) + layout.length - payload, growth);
}

static void push(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        map_packet(element->state, &mbufs[i]);
    element_push(element, 0, mbufs, count);
}

static bool link_rewriters(struct element *element, GError **error)
{
    const struct ftp_port_mapper *self = element->state;
    struct rewriter *control = rewriter_of(self->control, error),
                    *data = control ? rewriter_of(self->data, error) : NULL;
    if (!data)
        return false;
    if (control->kind > REWRITER_TCP)
        return fail(error, "the control connection needs a TCPRewriter or an IPRewriter");
    if (self->input >= data->inputs)
        return fail(error, "'%s' has no input %u", self->data->name, self->input);
    flow_reach(element, self->control);
    flow_reach(element, self->data);
    return true;
}

ELEMENT(ftp_port_mapper, "FTPPortMapper",
        .help = "Lets active FTP through a NAT. For each PORT command it maps the data connection, puts the mapped address "
                "into the command, and has the control connection's sequence numbers adjusted. Place it before the "
                "control connection's rewriter, and give it only FTP's control traffic from clients.",
        .sharing = PARALLEL,
        ARGS(ARG(ftp_port_mapper, control, "CONTROL_REWRITER", arg_element, REQUIRED, NULL, "The rewriter downstream."),
             ARG(ftp_port_mapper, data, "DATA_REWRITER", arg_element, REQUIRED, NULL, "The one for data connections."),
             ARG(ftp_port_mapper, input, "DATA_REWRITER_INPUT", arg_unsigned, REQUIRED, NULL,
                 "Its input whose pattern maps them.")),
        .link = link_rewriters, .push = push);
