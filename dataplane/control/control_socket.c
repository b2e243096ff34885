#include <netinet/in.h>

#include "control/server.h"

enum { TCP_SOCKET, UNIX_SOCKET };
enum { NEARBY_PORTS = 20 };

struct control_socket {
    struct server_user user;
    int type;
    char *address;
    bool loopback, retry_warnings;
    unsigned retries, port, ports_to_try;
    struct server *server;
    struct timer *timer;
};

static bool open_server(struct element *element, GError **error)
{
    struct control_socket *self = element->state;
    self->server = self->type == UNIX_SOCKET
                       ? server_open_unix(self->address, &self->user, error)
                       : server_open_tcp(self->port, self->ports_to_try, self->loopback, &self->user, error);
    return self->server;
}

static void retry(struct timer *timer)
{
    struct element *element = timer->element;
    struct control_socket *self = element->state;
    g_autoptr(GError) error = NULL;
    if (open_server(element, &error))
        return;
    if (self->retry_warnings || !self->retries)
        element_warn(element, "%s", error->message);
    if (self->retries--) {
        timer_set(timer, time_now() + SECOND);
    } else {
        element->router->exit_status = 1;
        router_stop(element->router);
    }
}

static bool configure(struct element *element, GError **error)
{
    struct control_socket *self = element->state;
    self->user.element = element;
    self->timer = timer_new(element, retry);
    if (self->type == UNIX_SOCKET)
        return true;
    bool nearby = g_str_has_suffix(self->address, "+");
    g_autofree char *number = g_strndup(self->address, strlen(self->address) - nearby);
    uint16_t port = 0;
    bool parsed = parse_port(number, element_scope(element), IPPROTO_TCP, &port, error);
    self->port = port;
    self->ports_to_try = nearby ? NEARBY_PORTS : 1;
    return parsed;
}

static bool start(struct element *element, GError **error)
{
    struct control_socket *self = element->state;
    if (!self->retries)
        return open_server(element, error);
    retry(self->timer);
    return true;
}

static void finish(struct element *element)
{
    struct control_socket *self = element->state;
    if (self->server)
        server_leave(g_steal_pointer(&self->server), &self->user);
}

static bool read_port(struct call *call)
{
    const struct control_socket *self = call->state;
    return reply(call, "%u", self->server ? self->server->port : 0);
}

ELEMENT(control_socket, "ControlSocket",
        .help = "Lets other programs call handlers, in Click's line protocol. Only its owner can open a Unix socket. "
                "Clients stay connected when the configuration is replaced by one with the same socket.",
        .ports = "0/0",
        ARGS(ARG(control_socket, type, "TYPE", arg_choice, REQUIRED, NULL, "The kind of socket.",
                 .choices = NAMES("TCP", "UNIX")),
             ARG(control_socket, address, "FILENAME", arg_string, REQUIRED | READABLE, NULL,
                 "The path, or the TCP port. `7777+` takes the next free one, and 0 any."),
             ARG(control_socket, user.read_only, "READONLY", arg_bool, KEYWORD, "false", "Refuses every write."),
             ARG(control_socket, user.verbose, "VERBOSE", arg_bool, KEYWORD, "false", "Reports each connection."),
             ARG(control_socket, loopback, "LOCALHOST", arg_bool, KEYWORD, "true",
                 "If false, TCP listens on every address. The protocol has no authentication."),
             ARG(control_socket, retries, "RETRIES", arg_unsigned, KEYWORD, "0",
                 "Further attempts to open the socket, a second apart."),
             ARG(control_socket, retry_warnings, "RETRY_WARNINGS", arg_bool, KEYWORD, "true",
                 "Reports each failed attempt.")),
        HANDLERS(READ("port", read_port, "The TCP port in use.")), .configure = configure, .start = start,
        .finish = finish);
