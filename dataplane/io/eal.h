/* Starting DPDK. */
#pragma once

#include "engine/options.h"

struct eal_setup {
    char **arguments; /* the user's own, from --dpdk; NULL for a start that needs no privileges and probes no NIC */
    char **vdevs;
    unsigned megabytes;
};

bool eal_start(const struct eal_setup *setup, GError **error);

/* Stores the CPU of each of EAL's lcores, and returns how many there are. */
unsigned eal_cpus(int cpus[THREADS_MAX]);
