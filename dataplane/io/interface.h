/* A network interface of the kernel's, through a packet socket or through libpcap. */
#pragma once

#include "engine/element.h"

enum method { BY_SOCKET, BY_PCAP };
#define METHOD_NAMES NAMES("LINUX", "PCAP")

struct interface {
    char *name;
    enum method method;
    bool promiscuous, outbound;
    char *filter; /* in tcpdump's language */

    bool open;
    int socket;
    struct pcap *capture;
    uint8_t *buffer;
    uint64_t lost;
};

bool interface_open(struct interface *interface, bool receives, GError **error);
void interface_close(struct interface *interface);

/* Returns NULL if no frame is waiting. The packet has its type, time and Ethernet header marked. */
struct rte_mbuf *interface_receive(struct interface *interface);

/* Returns zero or an errno. The packet stays the caller's. */
int interface_send(struct interface *interface, struct rte_mbuf *mbuf);

/* Frames that the kernel had no room for, or that fit no buffer. */
uint64_t interface_lost(struct interface *interface);
