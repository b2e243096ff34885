#include <sched.h>

#include "cli/command.h"
#include "control/replace.h"
#include "io/port.h"

enum { DEFAULT_MEGABYTES = 1024 };

static gboolean set_fuse(const char *name, const char *value, void *data, GError **error)
{
    const struct arg arg = {.size = sizeof options.fuse, .choices = NAMES("auto", "on", "off")};
    return arg_choice.parse(NULL, &arg, value, &options.fuse, error);
}

static gboolean set_seed(const char *name, const char *value, void *seeded, GError **error)
{
    return *(bool *)seeded = parse_unsigned(value, UINT64_MAX, &options.seed, error);
}

/* Takes "--dpdk ... --" out of the arguments. */
static bool take_eal_arguments(struct command *command, char **argv, GStrvBuilder *rest, GError **error)
{
    for (; *argv; argv++) {
        if (g_regex_match_simple("^-j\\d+$", *argv, G_REGEX_RAW, 0)) {
            /* GLib does not take a value that is joined to its letter. */
            g_strv_builder_add_many(rest, "-j", *argv + 2, NULL);
            continue;
        }
        if (strcmp(*argv, "--dpdk") != 0) {
            g_strv_builder_add(rest, *argv);
            continue;
        }
        g_autoptr(GStrvBuilder) eal = g_strv_builder_new();
        while (*++argv && strcmp(*argv, "--") != 0)
            g_strv_builder_add(eal, *argv);
        if (!*argv)
            return fail(error, "the arguments after --dpdk must end with --");
        command->eal.arguments = g_strv_builder_end(eal);
    }
    return true;
}

static bool take_operands(struct command *command, char **operands, GError **error)
{
    command->parameters = g_ptr_array_new_null_terminated(1, g_free, true);
    for (; *operands; operands++) {
        if (g_regex_match_simple("^\\w+=", *operands, 0, 0))
            g_ptr_array_add(command->parameters, g_strdup(*operands));
        else if (command->file || command->expression)
            return fail(error, "there is more than one configuration: '%s'", *operands);
        else
            command->file = g_strdup(*operands);
    }
    return !command->file || !command->expression || fail(error, "give a file or -e, not both");
}

bool command_parse(struct command *command, char **argv, GError **error)
{
    gboolean simtime = false, check = false, cycles = false, no_batch = false, no_prefetch = false;
    bool seeded = false;
    command->eal.megabytes = DEFAULT_MEGABYTES;
    const GOptionEntry entries[] = {
        {"file", 'f', 0, G_OPTION_ARG_FILENAME, &command->file, "Read the configuration from FILE", "FILE"},
        {"expression", 'e', 0, G_OPTION_ARG_FILENAME, &command->expression, "Use TEXT as the configuration", "TEXT"},
        {"handler", 'h', 0, G_OPTION_ARG_FILENAME_ARRAY, &command->handlers, "Print a handler at the end",
         "ELEMENT.NAME"},
        {"exit-handler", 'x', 0, G_OPTION_ARG_FILENAME, &command->exit_handler, "Exit with a handler's value",
         "ELEMENT.NAME"},
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &command->output, "Write the flat configuration to FILE", "FILE"},
        {"quit", 'q', 0, G_OPTION_ARG_NONE, &command->quit, "Start the elements, but do not run them", NULL},
        {"check", 0, 0, G_OPTION_ARG_NONE, &check, "Only validate the configuration; its ports need not exist", NULL},
        {"unix-socket", 'u', 0, G_OPTION_ARG_FILENAME, &command->unix_socket, "Serve handlers on a Unix socket",
         "PATH"},
        {"allow-reconfigure", 'R', 0, G_OPTION_ARG_NONE, &command->reconfigurable,
         "Let the hotconfig handler replace the configuration", NULL},
        {"port", 'p', 0, G_OPTION_ARG_INT, &command->tcp_port, "Serve handlers on a TCP port", "PORT"},
        {"threads", 'j', 0, G_OPTION_ARG_INT, &command->threads, "Run N threads", "N"},
        {"cpus", 0, 0, G_OPTION_ARG_FILENAME, &command->cpus, "Pin the threads to these CPUs, as in 2,4-7", "LIST"},
        {"no-pin", 0, 0, G_OPTION_ARG_NONE, &command->no_pin, "Let the kernel move the threads", NULL},
        {"vdev", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &command->eal.vdevs, "Add a virtual DPDK port", "SPEC"},
        {"port-ids", 0, 0, G_OPTION_ARG_FILENAME, &port_ids, "Take these DPDK ports as ports 0, 1...", "LIST"},
        {"mtu", 0, 0, G_OPTION_ARG_INT, &port_least_mtu, "Give every NIC at least this MTU", "BYTES"},
        {"memory", 0, 0, G_OPTION_ARG_INT, &command->eal.megabytes, "Memory for DPDK without --dpdk (1024)", "MB"},
        {"plugin", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &command->plugins, "Load element classes from a library", "FILE"},
        {"fuse", 0, 0, G_OPTION_ARG_CALLBACK, set_fuse, "Compile neighbouring elements into one pass", "auto|on|off"},
        {"no-batch", 0, 0, G_OPTION_ARG_NONE, &no_batch, "Take each packet through the graph alone", NULL},
        {"no-prefetch", 0, 0, G_OPTION_ARG_NONE, &no_prefetch, "Do not prefetch packets or table entries", NULL},
        {"cycles", 0, 0, G_OPTION_ARG_NONE, &cycles, "Count each element's cycles, unfused", NULL},
        {"trace", 0, 0, G_OPTION_ARG_INT, &options.trace, "Print the paths of the first N packets, unfused", "N"},
        {"plan", 0, 0, G_OPTION_ARG_NONE, &command->plan, "Print the threads, queues, locks and passes, and exit",
         NULL},
        {"graph", 0, 0, G_OPTION_ARG_NONE, &command->graph, "Print the graph for Graphviz, and exit", NULL},
        {"simtime", 0, 0, G_OPTION_ARG_NONE, &simtime, "Run in simulated time, on one thread", NULL},
        {"seed", 0, 0, G_OPTION_ARG_CALLBACK, set_seed, "Seed the elements' random numbers", "N"},
        {"describe", 0, 0, G_OPTION_ARG_NONE, &command->describe, "Print every element class as JSON", NULL},
        {"version", 'v', 0, G_OPTION_ARG_NONE, &command->version, "Print the version", NULL},
        {0},
    };
    g_autoptr(GOptionContext) context = g_option_context_new("[--dpdk EAL-ARGS --] [FILE] [NAME=value...]");
    g_option_context_set_summary(context, "Runs a Click configuration on DPDK. Without --dpdk it needs no privileges, "
                                          "and touches no NIC.");
    GOptionGroup *group = g_option_group_new("", "", "", &seeded, NULL);
    g_option_group_add_entries(group, entries);
    g_option_context_set_main_group(context, group);

    g_autoptr(GStrvBuilder) rest = g_strv_builder_new();
    if (!take_eal_arguments(command, argv, rest, error))
        return false;
    g_auto(GStrv) arguments = g_strv_builder_end(rest);
    if (!g_option_context_parse_strv(context, &arguments, error))
        return false;

    options.simtime = simtime;
    options.check = check || command->graph;
    options.cycles = cycles;
    options.batch = !no_batch;
    options.prefetch = !no_prefetch;
    if (!seeded && !simtime)
        options.seed = (uint64_t)g_random_int() << 32 | g_random_int();
    return take_operands(command, arguments + 1, error);
}

static bool parse_cpus(const char *list, unsigned *count, GError **error)
{
    g_auto(GStrv) ranges = g_strsplit(list, ",", -1);
    for (char **range = ranges; *range; range++) {
        g_auto(GStrv) ends = g_strsplit(*range, "-", 2);
        uint64_t first, last;
        if (!parse_unsigned(ends[0] ?: "", CPU_SETSIZE - 1, &first, error) ||
            !parse_unsigned(ends[1] ?: ends[0], CPU_SETSIZE - 1, &last, error))
            return false;
        for (; first <= last && *count < THREADS_MAX; first++)
            options.cpus[(*count)++] = first;
    }
    return *count || fail(error, "'%s' names no CPU", list);
}

static unsigned allowed_cpus(void)
{
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    unsigned count = 0;
    for (int cpu = 0; cpu < CPU_SETSIZE && count < THREADS_MAX; cpu++)
        if (CPU_ISSET(cpu, &allowed))
            options.cpus[count++] = cpu;
    return count;
}

static bool can_run_on(int cpu)
{
    cpu_set_t before, wanted = {0};
    sched_getaffinity(0, sizeof before, &before);
    CPU_SET(cpu, &wanted);
    return sched_setaffinity(0, sizeof wanted, &wanted) == 0 && sched_setaffinity(0, sizeof before, &before) == 0;
}

bool command_place_threads(const struct command *command, GError **error)
{
    if (command->threads < 0 || command->threads > THREADS_MAX)
        return fail(error, "-j: expected 1 to %d threads", THREADS_MAX);
    unsigned count = 0;
    if (command->cpus && !parse_cpus(command->cpus, &count, error)) {
        g_prefix_error(error, "--cpus: ");
        return false;
    }
    for (unsigned i = 0; i < count && !options.check; i++)
        if (!can_run_on(options.cpus[i]))
            return fail(error, "--cpus: CPU %d is not available", options.cpus[i]);
    bool chosen = command->cpus || command->eal.arguments;
    if (!command->cpus)
        count = command->eal.arguments ? eal_cpus(options.cpus) : allowed_cpus();

    options.threads = options.simtime ? 1 : command->threads ? (unsigned)command->threads : chosen ? count : 1;
    for (unsigned i = count; i < options.threads; i++)
        options.cpus[i] = options.cpus[i - count];
    /* Two programs that both pinned their one thread by default would share a core. */
    options.pin = !command->no_pin && (chosen || options.threads > 1);
    return true;
}

static void add_control_socket(struct graph *graph, const char *name, char *config)
{
    struct place place = {"command line", 1};
    struct declaration declaration = {g_strdup(name), g_strdup("ControlSocket"), config, place, place};
    g_array_append_val(graph->declarations, declaration);
}

/* `source` is the configuration's text, or NULL to read the file. */
static struct graph *load(const struct command *command, const char *source, const char *name, GError **error)
{
    g_autofree const char **classes = class_names();
    const char *const *parameters = (const char *const *)command->parameters->pdata;
    struct graph *graph = source ? graph_parse(source, name, parameters, classes, error)
                                 : graph_load(command->file ?: "-", parameters, classes, error);
    if (graph && command->unix_socket) {
        g_autofree char *path = quote(command->unix_socket, strlen(command->unix_socket));
        add_control_socket(graph, "ControlSocket@unix", g_strconcat("UNIX, ", path, NULL));
    }
    if (graph && command->tcp_port)
        add_control_socket(graph, "ControlSocket@tcp", g_strdup_printf("TCP, %d", command->tcp_port));
    return graph;
}

static struct graph *load_replacement(const char *text, const void *command, GError **error)
{
    return load(command, text, "hotconfig", error);
}

struct graph *command_load(const struct command *command, GError **error)
{
    if (command->reconfigurable)
        replace_allow(load_replacement, command);
    return load(command, command->expression, "config", error);
}
