#include "traffic/capture.h"

#include <pcap/pcap.h>

#include "lang/input.h"
#include "net/link.h"
#include "traffic/random.h"

#define MOST_BYTES (UINT64_C(4) << 30)

bool is_answer(const uint8_t *frame, unsigned length)
{
    const struct eth_header *ether = (const void *)frame;
    if (length < sizeof *ether + sizeof(struct ip_header))
        return false;
    if (ether->type == be16(ETHER_IP))
        return ((const struct ip_header *)(ether + 1))->protocol == PROTO_ICMP;
    if (ether->type == be16(ETHER_IP6))
        return frame[sizeof *ether + offsetof(struct ip6_header, next)] == PROTO_ICMP6;
    return ether->type == be16(ETHER_ARP);
}

/* The frame has at least MIN_FRAME bytes, which is room for one VLAN tag before an IPv6 header. */
static uint64_t hash_hosts(const uint8_t *frame)
{
    const uint8_t *type = frame + offsetof(struct eth_header, type);
    type += load16(type) == be16(ETHER_VLAN) ? sizeof(struct vlan_header) : 0;
    const struct ip_header *ip = (const void *)(type + 2);
    const struct ip6_header *ip6 = (const void *)ip;
    if (load16(type) == be16(ETHER_IP))
        return scramble(ip->src ^ ip->dst);
    return load16(type) == be16(ETHER_IP6) ? scramble(load64(ip6->src.bytes + 8) ^ load64(ip6->dst.bytes + 8)) : 0;
}

static void add_frame(struct capture *capture, const struct link_layer *link, const struct pcap_pkthdr *record,
                      const uint8_t *data, double time, unsigned queues)
{
    struct eth_header ether = {{{2, 0, 0, 0, 0, 1}}, {{2, 0, 0, 0, 0, 0xaa}}};
    uint64_t length = (uint64_t)MAX(record->len, record->caplen) - link->length + sizeof ether;
    if (record->caplen <= link->length || length > MAX_FRAME) {
        capture->skipped++;
        return;
    }
    if (link->type == DLT_EN10MB)
        memcpy(&ether, data, sizeof ether);
    else if (link->ether_type_at != NO_TYPE)
        ether.type = load16(data + link->ether_type_at);
    else
        ether.type = be16(data[link->length] >> 4 == 6 ? ETHER_IP6 : ETHER_IP);

    /* Zeros stand for what the snapshot length cut off, and for a short frame's padding. */
    struct captured_frame frame = {capture->bytes->len, MAX(length, MIN_FRAME), time};
    uint8_t *bytes = (uint8_t *)g_string_set_size(capture->bytes, frame.offset + frame.length)->str + frame.offset;
    memset(bytes, 0, frame.length);
    memcpy(bytes, &ether, sizeof ether);
    memcpy(bytes + sizeof ether, data + link->length, record->caplen - link->length);

    g_array_append_val(capture->frames[hash_hosts(bytes) % queues], frame);
    capture->count++;
    capture->longest = MAX(capture->longest, frame.length);
    capture->has_answers |= is_answer(bytes, frame.length);
}

static bool read_frames(struct capture *capture, pcap_t *file, unsigned queues, GError **error)
{
    const struct link_layer *link = link_layer_of(pcap_datalink(file));
    if (!link)
        return fail(error, "its link type is %s, which holds neither Ethernet nor IP",
                    pcap_datalink_val_to_description_or_dlt(pcap_datalink(file)));

    struct pcap_pkthdr *record;
    const uint8_t *data;
    struct timeval first = {0};
    double time = 0;
    int status;
    while ((status = pcap_next_ex(file, &record, &data)) == 1) {
        if (capture->bytes->len > MOST_BYTES)
            return fail(error, "its frames come to more than 4 GB, and are all kept in memory");
        if (capture->count == 0)
            first = record->ts;
        /* At nanosecond precision, tv_usec holds nanoseconds. */
        time =
            MAX(time, (double)record->ts.tv_sec - (double)first.tv_sec + (record->ts.tv_usec - first.tv_usec) * 1e-9);
        add_frame(capture, link, record, data, time, queues);
    }
    if (status != PCAP_ERROR_BREAK)
        return fail(error, "after %u frames: %s", capture->count + capture->skipped, pcap_geterr(file));
    return capture->count > 0 || fail(error, "it has no frame of up to %d bytes", MAX_FRAME + FCS_BYTES);
}

bool capture_load(struct capture *capture, const char *path, unsigned queues, GError **error)
{
    g_assert(queues > 0);
    *capture = (struct capture){g_string_new(NULL)};
    for (unsigned i = 0; i < queues; i++)
        capture->frames[i] = g_array_new(false, false, sizeof(struct captured_frame));

    char message[PCAP_ERRBUF_SIZE];
    FILE *input = input_open(path, error);
    if (!input)
        return false;
    pcap_t *file = pcap_fopen_offline_with_tstamp_precision(input, PCAP_TSTAMP_PRECISION_NANO, message);
    bool loaded = file ? read_frames(capture, file, queues, error) : fail(error, "%s", message);
    if (file)
        pcap_close(file);
    else
        fclose(input);
    if (!loaded)
        g_prefix_error(error, "cannot replay %s: ", path);
    return loaded;
}

void capture_clear(struct capture *capture)
{
    if (capture->bytes)
        g_string_free(capture->bytes, true);
    for (unsigned i = 0; i < MAX_QUEUES; i++)
        g_clear_pointer(&capture->frames[i], g_array_unref);
}
