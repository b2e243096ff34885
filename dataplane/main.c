/* weir-dp: loads a Click configuration and runs it. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sysexits.h>

#include "cli/command.h"
#include "engine/internal.h"
#include "io/port.h"

/* Click exits with 1 for a bad configuration. --check tells bad input from a failure to start. */
enum { FAILED = 1, BAD_INPUT = 2 };

static int report(GError *error, int status)
{
    fprintf(stderr, "%s%s\n", is_located(&error) ? "" : "weir-dp: ", error->message);
    g_error_free(error);
    return status;
}

static bool load_plugins(char **paths, GError **error)
{
    for (; paths && *paths; paths++) {
        g_autofree char *path = g_canonicalize_filename(*paths, NULL);
        if (!dlopen(path, RTLD_NOW | RTLD_GLOBAL))
            return fail(error, "cannot load the plug-in: %s", dlerror());
    }
    return true;
}

static bool write_flat(const struct router *router, const char *path, GError **error)
{
    g_autofree char *text = graph_format(router->graph);
    return strcmp(path, "-") == 0 ? fputs(text, stdout) >= 0 : g_file_set_contents(path, text, -1, error);
}

/* The handler's value is a number, or a boolean that is true for success. */
static bool read_exit_status(struct router *router, const char *path, GError **error)
{
    struct handler_target target;
    g_autoptr(GString) value = g_string_new(NULL);
    if (!handler_find(router->root, path, &target, error) || !handler_read(target, NULL, value, error))
        return false;
    int64_t number;
    bool success;
    if (parse_signed(g_strstrip(value->str), INT_MIN, INT_MAX, &number, NULL))
        router->exit_status = number;
    else if (parse_bool(value->str, &success, error))
        router->exit_status = !success;
    return !*error;
}

static bool run(const struct command *command, struct router **router, GError **error)
{
    if (command->output && !write_flat(*router, command->output, error))
        return false;
    if (command->plan || command->graph)
        return print_handlers(*router, (char *[]){command->plan ? "plan" : "graph", NULL}, error);
    if (options.check)
        return true;
    scheduler_catch_signals();
    if (!router_start(*router, NULL, error))
        return false;
    if (!command->quit && (*router)->count)
        *router = scheduler_run(*router);
    if (options.cycles && !command->handlers && !print_handlers(*router, (char *[]){"cycles", NULL}, error))
        return false;
    return print_handlers(*router, command->handlers, error) &&
           (!command->exit_handler || read_exit_status(*router, command->exit_handler, error));
}

int main(int argc, char **argv)
{
    static struct command command;
    GError *error = NULL;
    if (!command_parse(&command, argv, &error) || !load_plugins(command.plugins, &error))
        return report(error, BAD_INPUT);
    if (command.version)
        return printf("weir-dp %s\n", weir_version) < 0;
    if (command.describe) {
        g_autofree char *text = describe_classes();
        return puts(text) < 0;
    }

    clock_begin_calibration();
    if (!eal_start(&command.eal, &error))
        return report(error, FAILED);
    clock_end_calibration();
    if (!command_place_threads(&command, &error))
        return report(error, BAD_INPUT);
    workers_init();

    struct graph *graph = command_load(&command, &error);
    struct router *router = graph ? router_new(graph, &error) : NULL;
    int status = options.check ? BAD_INPUT : FAILED;
    if (router) {
        status = run(&command, &router, &error) ? router->exit_status : status;
        router_free(router);
    }
    ports_close();
    if (error)
        return report(error, status);
    return !ledger_balances() ? EX_SOFTWARE : files_failed ? FAILED : status;
}
