#include <pcap/pcap.h>

#include "engine/router.h"
#include "lang/input.h"
#include "net/link.h"

struct from_dump {
    char *path, *end_call;
    bool timing, stop, active, force_ip;
    double sample;
    uint64_t start, start_after, end, end_after, interval;
    unsigned burst;

    pcap_t *capture;
    struct rte_mbuf *next;
    uint64_t records, count;
    uint64_t timing_offset;
    bool ended, timing_known;
};

enum { NOT_IP };

static struct rte_mbuf *end_of_file(struct element *element)
{
    struct from_dump *self = element->state;
    self->ended = true;
    if (self->end_call)
        handler_run(element, self->end_call);
    if (self->stop)
        router_stop(element->router);
    return NULL;
}

static struct rte_mbuf *broken(struct element *element, const char *why)
{
    const struct from_dump *self = element->state;
    element_warn(element, "%s: packet %" G_GUINT64_FORMAT ": %s", self->path, self->records, why);
    files_failed = true;
    return end_of_file(element);
}

/* Times that are given from the first packet's become absolute. */
static void fix_window(struct from_dump *self, uint64_t first)
{
    self->start = self->start ?: first + self->start_after;
    if (self->end_after || self->interval)
        self->end = self->end_after ? first + self->end_after : self->start + self->interval;
    if (self->start == first)
        self->start = 0;
}

/* Returns false if the packet is not IP, and must be. */
static bool annotate(const struct from_dump *self, struct rte_mbuf *mbuf, const struct pcap_pkthdr *header,
                     uint64_t time)
{
    struct packet p = packet_open(mbuf);
    int type = pcap_datalink(self->capture), offset = self->force_ip ? link_ip_offset(type, p.data, p.length) : -1;
    packet_notes(&p)->timestamp = time;
    packet_set_anno(&p, ANNO_EXTRA_LENGTH, 4, header->len - MIN(header->len, header->caplen));
    p.mac = p.data;
    if (offset >= 0) {
        packet_mark_network(&p, p.data + offset, ip_any_header_length(p.data + offset));
        if (*p.network >> 4 == 4)
            p.dst_ip = ((struct ip_header *)p.network)->dst;
    }
    packet_close(&p);
    return offset >= 0 || !self->force_ip;
}

static struct rte_mbuf *read_packet(struct element *element)
{
    struct from_dump *self = element->state;
    for (;;) {
        struct pcap_pkthdr *header;
        const uint8_t *bytes;
        int status = pcap_next_ex(self->capture, &header, &bytes);
        self->records++;
        if (status != 1)
            return status == PCAP_ERROR_BREAK ? end_of_file(element) : broken(element, pcap_geterr(self->capture));

        uint64_t time = header->ts.tv_sec * SECOND + header->ts.tv_usec;
        if (self->records == 1)
            fix_window(self, time);
        if (self->end && time >= self->end)
            return end_of_file(element);
        if (time < self->start || (self->sample < 1 && (double)random_next() >= self->sample * 0x1p64))
            continue;
        struct rte_mbuf *mbuf = packet_new(bytes, header->caplen);
        if (!mbuf)
            return broken(element, header->caplen > PACKET_MAX ? "it is too long for a buffer" : "no buffer is left");
        if (annotate(self, mbuf, header, time))
            return mbuf;
        element_reject(element, NOT_IP, &mbuf, 1);
    }
}

static unsigned pull(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned most)
{
    struct from_dump *self = element->state;
    if (!self->active || self->ended || (!self->next && !(self->next = read_packet(element))))
        return 0;
    if (self->timing) {
        uint64_t time = annotations_of(self->next)->notes.timestamp, now = time_now();
        self->timing_offset = self->timing_known ? self->timing_offset : now - time;
        self->timing_known = true;
        if (time + self->timing_offset > now) {
            worker_wake_at(time + self->timing_offset);
            return 0;
        }
    }
    self->count++;
    mbufs[0] = g_steal_pointer(&self->next);
    return 1;
}

/* One at a time, so that paths which rejoin keep the file's order. */
static bool run(struct task *task)
{
    const struct from_dump *self = task->element->state;
    struct rte_mbuf *mbuf;
    unsigned sent = 0;
    for (; sent < self->burst && pull(task->element, 0, &mbuf, 1); sent++)
        element_push(task->element, 0, &mbuf, 1);
    return sent;
}

static bool configure(struct element *element, GError **error)
{
    const struct from_dump *self = element->state;
    if ((self->start && self->start_after) || !!self->end + !!self->end_after + !!self->interval > 1)
        return fail(error, "give at most one start and one end");
    if (!element->output[0].pull)
        task_new(element, run, ANY_THREAD);
    return true;
}

static bool start(struct element *element, GError **error)
{
    struct from_dump *self = element->state;
    char message[PCAP_ERRBUF_SIZE];
    FILE *file = input_open(self->path, error);
    if (!file)
        return false;
    if ((self->capture = pcap_fopen_offline_with_tstamp_precision(file, PCAP_TSTAMP_PRECISION_NANO, message)))
        return true;
    fclose(file);
    return fail(error, "%s: %s", self->path, message);
}

static void finish(struct element *element)
{
    struct from_dump *self = element->state;
    element_drop(element, LEFT_AT_EXIT, &self->next, self->next != NULL);
    pcap_close(self->capture);
}

static uint64_t held(const struct element *element)
{
    return ((const struct from_dump *)element->state)->next != NULL;
}

static bool read_encap(struct call *call)
{
    int type = pcap_datalink(((struct from_dump *)call->state)->capture);
    return link_name(type) ? reply(call, "%s", link_name(type)) : reply(call, "#%d", type);
}

static bool write_stop(struct call *call)
{
    ((struct from_dump *)call->state)->active = false;
    router_stop(call->element->router);
    return true;
}

static bool reset_counts(struct call *call)
{
    ((struct from_dump *)call->state)->count = 0;
    return true;
}

ELEMENT(from_dump, "FromDump",
    .help = "Reads a pcap or pcapng file, which may be compressed with gzip. A damaged file makes weir-dp exit with 1.",
    .ports = "0/1-2", .processing = "a/ah",
    ARGS(ARG(from_dump, path, "FILENAME", arg_input_file, REQUIRED | READABLE, NULL, "The file, or - for standard input."),
         ARG(from_dump, timing, "TIMING", arg_bool, POSITIONAL, "false", "Keep the gaps between packets."),
         ARG(from_dump, stop, "STOP", arg_bool, KEYWORD, "false", "Stop the router at the end of the file."),
         ARG(from_dump, end_call, "END_CALL", arg_text, KEYWORD, NULL, "A write handler to call at the end."),
         ARG(from_dump, active, "ACTIVE", arg_bool, WRITABLE, "true", "If false, nothing is read."),
         ARG(from_dump, force_ip, "FORCE_IP", arg_bool, KEYWORD, "false",
             "Mark the IP header, and send packets without one to output 1, if there is one."),
         ARG(from_dump, sample, "SAMPLE", arg_real, KEYWORD, "1", "The chance that a packet is taken.", .max = 1),
         ARG(from_dump, start, "START", arg_duration, KEYWORD, NULL, "Skip packets before this time."),
         ARG(from_dump, start_after, "START_AFTER", arg_duration, KEYWORD, NULL, "The same, from the first packet."),
         ARG(from_dump, end, "END", arg_duration, KEYWORD, NULL, "End at this time."),
         ARG(from_dump, end_after, "END_AFTER", arg_duration, KEYWORD, NULL, "The same, from the first packet."),
         ARG(from_dump, interval, "INTERVAL", arg_duration, KEYWORD, NULL, "The same, from the start."),
         ARG(from_dump, burst, "BURST", arg_unsigned, KEYWORD, "1", "Packets to send in each round.", .min = 1)),
    HANDLERS(FIELD("count", from_dump, count, arg_unsigned, READABLE, "Packets sent."),
             READ("encap", read_encap, "The file's link type."),
             WRITE("stop", write_stop, "Stops reading, and stops the router."),
             WRITE("reset_counts", reset_counts, "Sets the count to zero.")),
    REASONS("not IP"),
    .configure = configure, .start = start, .finish = finish, .pull = pull, .held = held);
