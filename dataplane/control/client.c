/* One connection to a control socket. It never blocks, since thread 0 also carries packets. */
#include "control/protocol.h"
#include "control/replace.h"

enum { CHUNK = 1 << 16, COMMANDS_PER_TURN = 16 };

struct client {
    struct server *server; /* NULL once it has gone, while a replacement is still to answer */
    GSocket *socket;
    GSource *source;
    GIOCondition awaited; /* by the source */
    struct conversation conversation;
    size_t sent;
    bool replacing, quitting, more;
};

static void watch(struct client *client);

static void stop_watching(struct client *client)
{
    if (client->source)
        g_source_destroy(client->source);
    g_clear_pointer(&client->source, g_source_unref);
}

static void note(const struct client *client, const char *event)
{
    const struct server_user *user = client->server->users ? client->server->users->data : NULL;
    if (user && user->verbose)
        element_warn(user->element, "%s connection %d", event, g_socket_get_fd(client->socket));
}

static bool flush(struct client *client)
{
    GString *out = client->conversation.out;
    if (client->sent == out->len)
        return true;
    g_autoptr(GError) error = NULL;
    ssize_t sent = g_socket_send(client->socket, out->str + client->sent, out->len - client->sent, NULL, &error);
    if (sent < 0)
        return g_error_matches(error, G_IO_ERROR, G_IO_ERROR_WOULD_BLOCK);
    if ((client->sent += sent) == out->len) {
        g_string_truncate(out, 0);
        client->sent = 0;
    }
    return true;
}

void client_free(void *pointer)
{
    struct client *client = pointer;
    stop_watching(client);
    if (client->server) {
        note(client, "closed");
        client->server->clients = g_list_remove(client->server->clients, client);
        client->server = NULL;
    }
    if (client->replacing)
        return;
    flush(client);
    /* A function's process may have inherited the descriptor, and would keep the connection open. */
    g_socket_shutdown(client->socket, true, true, NULL);
    g_object_unref(client->socket);
    g_string_free(client->conversation.in, true);
    g_string_free(client->conversation.out, true);
    g_string_free(client->conversation.data, true);
    g_free(client->conversation.command);
    g_free(client);
}

static void replaced(const GError *error, void *data)
{
    struct client *client = data;
    client->replacing = false;
    protocol_answer_write(&client->conversation, "hotconfig", error);
    if (client->server)
        watch(client);
    else
        client_free(client);
}

static bool receive(struct client *client)
{
    struct conversation *conversation = &client->conversation;
    g_string_erase(conversation->in, 0, conversation->taken);
    conversation->taken = 0;
    char chunk[CHUNK];
    g_autoptr(GError) error = NULL;
    ssize_t length = g_socket_receive(client->socket, chunk, sizeof chunk, NULL, &error);
    if (length < 0)
        return g_error_matches(error, G_IO_ERROR, G_IO_ERROR_WOULD_BLOCK);
    conversation->ended = !length;
    g_string_append_len(conversation->in, chunk, length);
    return true;
}

/* A client that does not read its answers is not listened to, so what waits for it stays bounded. */
static void converse(struct client *client)
{
    struct conversation *conversation = &client->conversation;
    const struct server_user *user = client->server->users->data;
    for (int i = 0; i < COMMANDS_PER_TURN && client->more && conversation->out->len < CHUNK; i++) {
        enum command_result result = protocol_step(conversation, user);
        client->more = result == COMMAND_DONE || result == COMMAND_REPLACE;
        client->quitting = result == COMMAND_QUIT || (!client->more && conversation->ended);
        if (result == COMMAND_REPLACE) {
            g_autoptr(GError) error = NULL;
            client->replacing = replace_begin(user->element->router, conversation->data->str, replaced, client, &error);
            if (client->replacing)
                return;
            protocol_answer_write(conversation, "hotconfig", error);
        }
    }
}

static gboolean serve(GSocket *socket, GIOCondition condition, void *data)
{
    struct client *client = data;
    const GString *out = client->conversation.out;
    bool alive = true;
    if (!client->more && !client->quitting && !out->len)
        client->more = alive = receive(client);
    converse(client);
    if (!alive || !flush(client) || (client->quitting && !out->len))
        client_free(client);
    else
        watch(client);
    return G_SOURCE_CONTINUE;
}

/* A new source costs several system calls, so one that fits is kept. */
static void watch(struct client *client)
{
    GIOCondition wanted = client->more || client->conversation.out->len ? G_IO_OUT : G_IO_IN;
    if (client->replacing || wanted != client->awaited)
        stop_watching(client);
    if (client->replacing || client->source)
        return;
    client->awaited = wanted;
    client->source = g_socket_create_source(client->socket, wanted, NULL);
    g_source_set_callback(client->source, G_SOURCE_FUNC(serve), client, NULL);
    g_source_attach(client->source, NULL);
}

void client_new(struct server *server, GSocket *socket)
{
    struct client *client = g_new(struct client, 1);
    *client = (struct client){server, socket, .awaited = G_IO_IN,
                              .conversation = {g_string_new(NULL), g_string_new(NULL), .data = g_string_new(NULL)}};
    g_socket_set_blocking(socket, false);
    server->clients = g_list_prepend(server->clients, client);
    note(client, "opened");
    protocol_greet(&client->conversation);
    watch(client);
}
