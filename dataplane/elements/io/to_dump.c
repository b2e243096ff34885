#include <errno.h>
#include <pcap/pcap.h>
#include <unistd.h>

#include "engine/router.h"
#include "net/link.h"

/* libpcap's own limit. Click's default of 2000 would cut jumbo frames. */
enum { WHOLE_PACKETS = 262144 };

struct to_dump {
    char *path, *encap;
    struct element *encap_from;
    unsigned snap_length;
    bool extra_length, unbuffered, nano, force_timestamp;
    pcap_dumper_t *dumper;
};

struct to_dump_local {
    uint64_t count;
};

enum { WRITTEN };

static void write_packet(const struct to_dump *self, struct rte_mbuf *mbuf)
{
    struct packet p = packet_open(mbuf);
    uint64_t time = packet_timestamp(&p) || self->force_timestamp ? packet_timestamp(&p) : time_now();
    struct pcap_pkthdr header = {
        .ts = {time / SECOND, time % SECOND / (self->nano ? 1 : MICROSECOND)},
        .caplen = MIN(p.length, self->snap_length),
        .len = p.length + (self->extra_length ? packet_anno(&p, ANNO_EXTRA_LENGTH, 4) : 0),
    };
    pcap_dump((uint8_t *)self->dumper, &header, p.data);
}

static void push(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count)
{
    const struct to_dump *self = element->state;
    for (unsigned i = 0; i < count; i++)
        write_packet(self, mbufs[i]);
    if (self->unbuffered)
        pcap_dump_flush(self->dumper);
    ((struct to_dump_local *)element_local(element))->count += count;
    if (element->outputs)
        element_push(element, 0, mbufs, count);
    else
        element_drop(element, WRITTEN, mbufs, count);
}

static bool configure(struct element *element, GError **error)
{
    struct to_dump *self = element->state;
    self->snap_length = MIN(self->snap_length ?: WHOLE_PACKETS, WHOLE_PACKETS);
    return link_type(self->encap) >= 0 ||
           fail(error, "ENCAP: expected ETHER, IP, SLL, SLL2, NULL, LOOP or HDLC, not '%s'", self->encap);
}

static bool start(struct element *element, GError **error)
{
    struct to_dump *self = element->state;
    g_autoptr(GString) encap = g_string_new(self->encap_from ? "" : self->encap);
    if (self->encap_from) {
        struct handler_target source = {self->encap_from, element_handler(self->encap_from, "encap")};
        if (!source.handler || !handler_read(source, NULL, encap, NULL) || link_type(encap->str) < 0)
            return fail(error, "USE_ENCAP_FROM: '%s' has no known link type", self->encap_from->name);
    }
    pcap_t *format =
        pcap_open_dead_with_tstamp_precision(link_type(encap->str), self->snap_length,
                                             self->nano ? PCAP_TSTAMP_PRECISION_NANO : PCAP_TSTAMP_PRECISION_MICRO);
    /* libpcap closes the file, and standard output has yet to carry what -h asks for. */
    /* NOLINTBEGIN(clang-analyzer-unix.St*): fdopen reports a failed dup, and the dumper owns the stream */
    FILE *output = strcmp(self->path, "-") == 0 ? fdopen(dup(STDOUT_FILENO), "w") : fopen(self->path, "we");
    if (!output)
        fail(error, "cannot write %s: %s", self->path, g_strerror(errno));
    else if (!(self->dumper = pcap_dump_fopen(format, output)))
        fail(error, "%s", pcap_geterr(format));
    pcap_close(format);
    /* NOLINTEND(clang-analyzer-unix.St*) */
    return self->dumper != NULL;
}

static void finish(struct element *element)
{
    struct to_dump *self = element->state;
    if (pcap_dump_flush(self->dumper) != 0 || ferror(pcap_dump_file(self->dumper))) {
        element_warn(element, "%s is incomplete: %s", self->path, g_strerror(errno));
        files_failed = true;
    }
    pcap_dump_close(self->dumper);
}

ELEMENT(to_dump, "ToDump",
    .help = "Writes packets to a pcap file, and passes them on if it has an output.",
    .ports = "1/0-1", .phase = 10,
    ARGS(ARG(to_dump, path, "FILENAME", arg_string, REQUIRED | READABLE, NULL, "The file, or - for standard output."),
         ARG(to_dump, snap_length, "SNAPLEN", arg_unsigned, POSITIONAL, "0", "The most bytes of a packet; 0 for all."),
         ARG(to_dump, encap, "ENCAP", arg_string, POSITIONAL, "ETHER", "ETHER, IP, SLL, SLL2, NULL, LOOP or HDLC."),
         ARG(to_dump, encap_from, "USE_ENCAP_FROM", arg_element, KEYWORD, NULL, "Take the link type from a FromDump."),
         ARG(to_dump, extra_length, "EXTRA_LENGTH", arg_bool, KEYWORD, "true", "Record the length before any cut."),
         ARG(to_dump, unbuffered, "UNBUFFERED", arg_bool, KEYWORD, "false", "Write each batch at once."),
         ARG(to_dump, nano, "NANO", arg_bool, KEYWORD, "true", "Record nanoseconds, not microseconds."),
         ARG(to_dump, force_timestamp, "FORCE_TS", arg_bool, KEYWORD, "false",
             "Record a missing timestamp as zero, not as the current time.")),
    HANDLERS(COUNTER("count", to_dump_local, count, "Packets written."), RESET("reset_counts")),
    REASONS("written"), LOCAL(to_dump_local), .configure = configure, .start = start, .finish = finish, .push = push);
