#include <pthread.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_lcore.h>
#include <rte_log.h>

#include "io/eal.h"

bool eal_start(const struct eal_setup *setup, GError **error)
{
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    g_autofree char *lcores = g_strdup_printf("--lcores=0@%d", sched_getcpu());
    g_autofree char *memory = g_strdup_printf("-m%u", setup->megabytes);

    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, "weir-dp");
    if (setup->arguments)
        g_strv_builder_addv(builder, (const char **)setup->arguments);
    else
        g_strv_builder_add_many(builder, "--no-pci", "--no-huge", "--no-shconf", "--no-telemetry", "--iova-mode=va",
                                "--log-level=*:error", lcores, memory, NULL);
    for (char **vdev = setup->vdevs; vdev && *vdev; vdev++)
        g_strv_builder_add_many(builder, "--vdev", *vdev, NULL);

    /* EAL reorders the array, and may keep its strings. */
    static char **arguments;
    arguments = g_strv_builder_end(builder);
    unsigned count = g_strv_length(arguments);
    g_autofree char **reordered = g_memdup2(arguments, (count + 1) * sizeof *arguments);
    rte_openlog_stream(stderr);
    if (rte_eal_init(count, reordered) < 0)
        return fail(error, "cannot start DPDK: %s", rte_strerror(rte_errno));

    /* EAL pins the calling thread, and threads and the compiler would inherit that. Workers pin themselves. */
    pthread_setaffinity_np(pthread_self(), sizeof allowed, &allowed);
    return true;
}

unsigned eal_cpus(int cpus[THREADS_MAX])
{
    unsigned count = 0;
    for (unsigned lcore = 0; lcore < RTE_MAX_LCORE && count < THREADS_MAX; lcore++) {
        if (!rte_lcore_is_enabled(lcore))
            continue;
        rte_cpuset_t set = rte_lcore_cpuset(lcore);
        int cpu = 0;
        while (cpu < CPU_SETSIZE - 1 && !CPU_ISSET(cpu, &set))
            cpu++;
        cpus[count++] = cpu;
    }
    return count;
}
