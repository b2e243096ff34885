#include "control/server.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum { CLIENTS_MAX = 256 };

static GSList *servers;

static gboolean accept_client(GSocket *socket, GIOCondition condition, void *data)
{
    struct server *server = data;
    GSocket *accepted = g_socket_accept(socket, NULL, NULL);
    if (accepted && g_list_length(server->clients) >= CLIENTS_MAX)
        g_object_unref(accepted);
    else if (accepted)
        client_new(server, accepted);
    return G_SOURCE_CONTINUE;
}

static struct server *join_existing(const char *key, struct server_user *user)
{
    for (GSList *item = servers; item; item = item->next) {
        struct server *server = item->data;
        const struct server_user *last = server->users->data;
        if (!strcmp(server->key, key) && last->element->router != user->element->router) {
            server->users = g_slist_prepend(server->users, user);
            return server;
        }
    }
    return NULL;
}

static struct server *listen_on(GSocketAddress *address, const char *key, struct server_user *user, GError **error)
{
    g_autoptr(GSocket) socket = g_socket_new(g_socket_address_get_family(address), G_SOCKET_TYPE_STREAM, 0, error);
    if (!socket)
        return NULL;
    /* Linux gives the file the socket's own mode, so there is no moment at which others could connect. */
    fchmod(g_socket_get_fd(socket), S_IRUSR | S_IWUSR);
    g_socket_set_blocking(socket, false);
    g_socket_set_listen_backlog(socket, CLIENTS_MAX);
    if (!g_socket_bind(socket, address, true, error) || !g_socket_listen(socket, error))
        return NULL;
    struct server *server = g_new(struct server, 1);
    *server = (struct server){
        .key = g_strdup(key),
        .socket = g_object_ref(socket),
        .source = g_socket_create_source(socket, G_IO_IN, NULL),
        .users = g_slist_prepend(NULL, user),
    };
    g_source_set_callback(server->source, G_SOURCE_FUNC(accept_client), server, NULL);
    g_source_attach(server->source, NULL);
    servers = g_slist_prepend(servers, server);
    return server;
}

/* A process that was killed leaves its socket behind. Nothing else is ever removed. */
static void remove_if_stale(const char *path, GSocketAddress *address)
{
    struct stat status;
    if (lstat(path, &status) || !S_ISSOCK(status.st_mode))
        return;
    g_autoptr(GSocket) probe = g_socket_new(G_SOCKET_FAMILY_UNIX, G_SOCKET_TYPE_STREAM, 0, NULL);
    g_autoptr(GError) error = NULL;
    if (!probe)
        return;
    g_socket_set_blocking(probe, false);
    if (!g_socket_connect(probe, address, NULL, &error) &&
        g_error_matches(error, G_IO_ERROR, G_IO_ERROR_CONNECTION_REFUSED))
        unlink(path);
}

struct server *server_open_unix(const char *path, struct server_user *user, GError **error)
{
    size_t longest = sizeof((struct sockaddr_un *)NULL)->sun_path - 1;
    if (!*path || strlen(path) > longest) {
        fail(error, "a socket's path has 1 to %zu characters, not %zu", longest, strlen(path));
        return NULL;
    }
    g_autofree char *key = g_strconcat("unix ", path, NULL);
    struct server *server = join_existing(key, user);
    if (server)
        return server;
    g_autoptr(GSocketAddress) address = g_unix_socket_address_new(path);
    remove_if_stale(path, address);
    if ((server = listen_on(address, key, user, error)))
        server->path = g_strdup(path);
    return server;
}

struct server *server_open_tcp(unsigned port, unsigned tries, bool loopback, struct server_user *user, GError **error)
{
    g_autofree char *key = g_strdup_printf("tcp %u %d", port, loopback);
    struct server *server = join_existing(key, user);
    for (unsigned last = MIN(port + tries - 1, UINT16_MAX); !server && port <= last; port++) {
        g_autoptr(GSocketAddress) address =
            g_inet_socket_address_new_from_string(loopback ? "127.0.0.1" : "0.0.0.0", port);
        if ((server = listen_on(address, key, user, port == last ? error : NULL))) {
            g_autoptr(GSocketAddress) bound = g_socket_get_local_address(server->socket, NULL);
            server->port = g_inet_socket_address_get_port(G_INET_SOCKET_ADDRESS(bound));
        }
    }
    return server;
}

void server_leave(struct server *server, struct server_user *user)
{
    if ((server->users = g_slist_remove(server->users, user)))
        return;
    servers = g_slist_remove(servers, server);
    while (server->clients)
        client_free(server->clients->data);
    g_source_destroy(server->source);
    g_source_unref(server->source);
    shutdown(g_socket_get_fd(server->socket), SHUT_RDWR); /* also in a function's process, which inherits it */
    g_object_unref(server->socket);
    if (server->path)
        unlink(server->path);
    g_free(server->path);
    g_free(server->key);
    g_free(server);
}
