/* A listening control socket and its clients. It outlives a router that is replaced by one with the same socket. */
#pragma once

#include <gio/gio.h>

#include "engine/router.h"

struct server_user {
    struct element *element;
    bool read_only, verbose;
};

struct server {
    char *key;
    char *path; /* NULL for TCP */
    unsigned port;
    GSocket *socket;
    GSource *source;
    GSList *users; /* of struct server_user; the first is the one whose router answers */
    GList *clients;
};

struct server *server_open_unix(const char *path, struct server_user *user, GError **error);
/* Tries `tries` ports from `port` up. */
struct server *server_open_tcp(unsigned port, unsigned tries, bool loopback, struct server_user *user, GError **error);
void server_leave(struct server *server, struct server_user *user);

void client_new(struct server *server, GSocket *socket);
void client_free(void *client);
