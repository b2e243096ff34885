/* Fits what a configuration asks of a port to what its device can do. Tested on described devices. */
#pragma once

#include <rte_ethdev.h>

#include "io/port.h"

struct port_settings {
    struct rte_eth_conf conf;
    uint8_t rss_key[UINT8_MAX];
    unsigned rx_queues, tx_queues;
    unsigned data_room;
    unsigned longest; /* the longest frame that may be given to the device */
};

/* `data_room` is the user's choice, or zero. */
bool port_settle(struct port_settings *settings, const struct port_request *request,
                 const struct rte_eth_dev_info *device, unsigned sending_threads, unsigned data_room, GError **error);
