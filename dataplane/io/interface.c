#include "io/interface.h"

#include <errno.h>
#include <linux/if_packet.h>
#include <linux/virtio_net.h>
#include <net/if.h>
#include <pcap/pcap.h>
#include <sys/socket.h>
#include <unistd.h>

#include "net/checksum.h"

enum { EVERY_PROTOCOL = 3, KERNEL_BUFFER = 4 << 20 };

static bool set_filter(const struct interface *interface, pcap_t *capture, GError **error)
{
    struct bpf_program program;
    if (pcap_compile(capture, &program, interface->filter, true, PCAP_NETMASK_UNKNOWN) != 0)
        return fail(error, "BPF_FILTER: %s", pcap_geterr(capture));
    int result = pcap_setfilter(capture, &program);
    pcap_freecode(&program);
    return result == 0 || fail(error, "BPF_FILTER: %s", pcap_geterr(capture));
}

static bool open_pcap(struct interface *interface, bool receives, GError **error)
{
    char message[PCAP_ERRBUF_SIZE];
    pcap_t *capture = interface->capture = pcap_create(interface->name, message);
    if (!capture)
        return fail(error, "%s: %s", interface->name, message);
    pcap_set_promisc(capture, interface->promiscuous);
    pcap_set_immediate_mode(capture, true);
    pcap_set_buffer_size(capture, KERNEL_BUFFER);
    pcap_set_snaplen(capture, PACKET_MAX);
    if (pcap_activate(capture) < 0 || pcap_setnonblock(capture, true, message) != 0 ||
        pcap_setdirection(capture, interface->outbound ? PCAP_D_INOUT : PCAP_D_IN) != 0)
        return fail(error, "%s: %s", interface->name, pcap_geterr(capture));
    if (!receives)
        return set_filter(&(struct interface){.filter = "len == 0"}, capture, error);
    return !interface->filter || set_filter(interface, capture, error);
}

static bool set_option(int socket, int level, int name, int value)
{
    return setsockopt(socket, level, name, &value, sizeof value) == 0;
}

/* Promiscuity is asked for as a membership, which the kernel ends with the socket, however the program ends. */
static bool prepare_to_receive(const struct interface *interface, int index)
{
    struct packet_mreq all = {.mr_ifindex = index, .mr_type = PACKET_MR_PROMISC};
    int socket = interface->socket;
    return set_option(socket, SOL_PACKET, PACKET_AUXDATA, true) &&
           set_option(socket, SOL_PACKET, PACKET_VNET_HDR, true) &&
           set_option(socket, SOL_PACKET, PACKET_IGNORE_OUTGOING, !interface->outbound) &&
           set_option(socket, SOL_SOCKET, SO_RCVBUF, KERNEL_BUFFER) &&
           (!interface->promiscuous || setsockopt(socket, SOL_PACKET, PACKET_ADD_MEMBERSHIP, &all, sizeof all) == 0);
}

static bool open_socket(struct interface *interface, bool receives, GError **error)
{
    struct sockaddr_ll address = {AF_PACKET, receives ? be16(EVERY_PROTOCOL) : 0, if_nametoindex(interface->name)};
    if (!address.sll_ifindex)
        return fail(error, "there is no interface named '%s'", interface->name);
    interface->buffer = receives ? g_malloc(sizeof(struct vlan_header) + PACKET_MAX) : NULL;
    interface->socket = socket(AF_PACKET, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    return (interface->socket >= 0 && (!receives || prepare_to_receive(interface, address.sll_ifindex)) &&
            bind(interface->socket, (struct sockaddr *)&address, sizeof address) == 0) ||
           fail(error, "%s: %s%s", interface->name, g_strerror(errno), errno == EPERM ? "; it needs CAP_NET_RAW" : "");
}

bool interface_open(struct interface *interface, bool receives, GError **error)
{
    interface->open = true;
    interface->socket = -1;
    return (interface->method == BY_PCAP ? open_pcap : open_socket)(interface, receives, error);
}

void interface_close(struct interface *interface)
{
    if (interface->open && interface->socket >= 0)
        close(interface->socket);
    g_clear_pointer(&interface->capture, pcap_close);
    g_free(interface->buffer);
}

static struct rte_mbuf *admit(struct interface *interface, const uint8_t *frame, size_t length)
{
    struct rte_mbuf *mbuf = packet_new(frame, length);
    if (!mbuf) {
        interface->lost++;
        return NULL;
    }
    this_worker->ledger.created--;
    this_worker->ledger.received++;
    struct packet p = packet_open(mbuf);
    p.mac = p.data;
    if (length >= sizeof(struct eth_header) && *frame & 1)
        p.kind = load32(frame) == UINT32_MAX && load16(frame + 4) == UINT16_MAX ? FOR_BROADCAST : FOR_MULTICAST;
    packet_notes(&p)->timestamp = time_recent();
    return packet_close(&p);
}

/* The kernel hands over frames as its stack holds them: with the VLAN tag taken out, and, if they were sent on this
 * host, with the checksum left for a NIC to finish. Both are mended here. */
static struct rte_mbuf *receive_from_socket(struct interface *interface)
{
    struct virtio_net_hdr offload;
    uint8_t *frame = interface->buffer + sizeof(struct vlan_header);
    struct iovec parts[] = {{&offload, sizeof offload}, {frame, PACKET_MAX}};
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof(struct tpacket_auxdata))];
    } control = {};
    struct msghdr message = {
        .msg_iov = parts, .msg_iovlen = 2, .msg_control = &control, .msg_controllen = sizeof control};
    ssize_t length = recvmsg(interface->socket, &message, 0) - (ssize_t)sizeof offload;
    interface->lost += length >= 0 && message.msg_flags & MSG_TRUNC;
    if (length < 0 || message.msg_flags & MSG_TRUNC)
        return NULL;

    if (offload.flags & VIRTIO_NET_HDR_F_NEEDS_CSUM && offload.csum_start + offload.csum_offset + 2 <= length) {
        uint16_t checksum = checksum_of(frame + offload.csum_start, length - offload.csum_start) ?: UINT16_MAX;
        memcpy(frame + offload.csum_start + offload.csum_offset, &checksum, sizeof checksum);
    }
    const struct tpacket_auxdata *extra = (void *)CMSG_DATA(&control.header);
    if (!(extra->tp_status & TP_STATUS_VLAN_VALID))
        return admit(interface, frame, length);
    uint16_t tag[] = {be16(extra->tp_vlan_tpid ?: ETHER_VLAN), be16(extra->tp_vlan_tci)};
    memmove(interface->buffer, frame, offsetof(struct eth_header, type));
    memcpy(interface->buffer + offsetof(struct eth_header, type), tag, sizeof tag);
    return admit(interface, interface->buffer, length + sizeof tag);
}

struct rte_mbuf *interface_receive(struct interface *interface)
{
    struct pcap_pkthdr *header;
    const uint8_t *frame;
    if (interface->method == BY_SOCKET)
        return receive_from_socket(interface);
    if (pcap_next_ex(interface->capture, &header, &frame) != 1)
        return NULL;
    interface->lost += header->caplen < header->len;
    return header->caplen < header->len ? NULL : admit(interface, frame, header->caplen);
}

int interface_send(struct interface *interface, struct rte_mbuf *mbuf)
{
    struct packet p = packet_open(mbuf);
    ssize_t sent = interface->method == BY_PCAP ? pcap_inject(interface->capture, p.data, p.length)
                                                : send(interface->socket, p.data, p.length, 0);
    return sent < 0 ? errno : 0;
}

uint64_t interface_lost(struct interface *interface)
{
    struct pcap_stat total;
    if (interface->method == BY_PCAP)
        return interface->lost + (pcap_stats(interface->capture, &total) == 0 ? total.ps_drop : 0);
    /* Reading these sets them to zero. */
    struct tpacket_stats recent;
    if (getsockopt(interface->socket, SOL_PACKET, PACKET_STATISTICS, &recent, &(socklen_t){sizeof recent}) == 0)
        interface->lost += recent.tp_drops;
    return interface->lost;
}
