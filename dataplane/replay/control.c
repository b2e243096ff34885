/* READ and WRITEDATA of Click's ControlSocket protocol, with TrafficGenerator's handlers, so that one client drives
 * both. */
#include <err.h>
#include <jansson.h>
#include <pthread.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "lang/text.h"
#include "replay/replay.h"

enum { LONGEST_COMMAND = 256, MOST_DATA = 1 << 20, MOST_BUFFERS = 1 << 20 };

static struct traffic_spec spec;
static struct replay_settings settings;
static struct tester *tester;

static bool set_number(unsigned *setting, const char *text, GError **error)
{
    uint64_t value;
    if (!parse_unsigned(text, MOST_BUFFERS, &value, error))
        return false;
    *setting = value;
    return true;
}

static bool set_shares(const char *text, GError **error)
{
    g_auto(GStrv) words = split_words(text);
    if (g_strv_length(words) > MAX_QUEUES)
        return fail(error, "there may be %d shares", MAX_QUEUES);
    for (settings.share_count = 0; words[settings.share_count]; settings.share_count++)
        if (!set_number(&settings.shares[settings.share_count], words[settings.share_count], error))
            return false;
    return true;
}

static bool set_traffic(const char *text, GError **error)
{
    traffic_spec_clear(&spec);
    traffic_spec_init(&spec);
    return traffic_set_all(&spec, NULL, text, error) && traffic_spec_complete(&spec, error) &&
           (tester = replay_connect(&spec, settings, error));
}

/* `ring`, `buffers` and `shares` come first, then `traffic`, and then any number of `begin`. */
static bool write_handler(const char *name, const char *text, GError **error)
{
    struct traffic_load load = FLOOD;
    if (tester && strcmp(name, "generator.begin") == 0)
        return replay_check(error) && traffic_set_all(NULL, &load, text, error) && tester_begin(tester, load, error);
    if (!tester && strcmp(name, "generator.ring") == 0)
        return set_number(&settings.ring, text, error);
    if (!tester && strcmp(name, "generator.buffers") == 0)
        return set_number(&settings.buffers, text, error);
    if (!tester && strcmp(name, "generator.shares") == 0)
        return set_shares(text, error);
    if (!tester && strcmp(name, "generator.traffic") == 0)
        return set_traffic(text, error);
    return fail(error, "no such handler, %s the traffic is set", tester ? "once" : "before");
}

static json_t *read_handler(const char *name)
{
    if (strcmp(name, "generator.ports") == 0)
        return replay_describe();
    bool brief = strcmp(name, "generator.counts") == 0;
    return tester && (brief || strcmp(name, "generator.report") == 0) ? tester_report(tester, brief) : NULL;
}

/* Returns false when the conversation is over. */
static bool serve_command(FILE *client, int socket)
{
    char line[LONGEST_COMMAND];
    if (!fgets(line, sizeof line, client))
        return false;
    g_auto(GStrv) words = split_words(line);
    unsigned count = g_strv_length(words);
    uint64_t length;
    if (count == 2 && strcmp(words[0], "READ") == 0) {
        json_auto_t *value = read_handler(words[1]);
        g_autofree char *text = json_dumps(value, JSON_COMPACT);
        return (text ? dprintf(socket, "200 OK\r\nDATA %zu\r\n%s", strlen(text), text)
                     : dprintf(socket, "511 no such handler\r\n")) > 0;
    }
    if (count == 3 && strcmp(words[0], "WRITEDATA") == 0 && parse_unsigned(words[2], MOST_DATA, &length, NULL)) {
        g_autofree char *text = g_malloc0(length + 1);
        g_autoptr(GError) error = NULL;
        if (fread(text, 1, length, client) != length)
            return false;
        return (write_handler(words[1], text, &error)
                    ? dprintf(socket, "200 OK\r\n")
                    : dprintf(socket, "520 %s\r\n", g_strdelimit(error->message, "\r\n", ' '))) > 0;
    }
    dprintf(socket, "501 only READ and WRITEDATA, of up to %d bytes, are understood\r\n", MOST_DATA);
    return false;
}

static void *serve(void *listener)
{
    for (int socket; (socket = accept4(GPOINTER_TO_INT(listener), NULL, NULL, SOCK_CLOEXEC)) >= 0;) {
        FILE *client = fdopen(socket, "r");
        if (!client) {
            close(socket);
            continue;
        }
        dprintf(socket, "Click::ControlSocket/1.3\r\n");
        while (serve_command(client, socket))
            continue;
        fclose(client);
    }
    return NULL;
}

void control_start(void)
{
    const char *path = getenv("WEIR_REPLAY_SOCKET");
    struct sockaddr_un address = {AF_UNIX};
    if (!path || g_strlcpy(address.sun_path, path, sizeof address.sun_path) >= sizeof address.sun_path)
        errx(1, "Weir's replay library needs a short path in WEIR_REPLAY_SOCKET");
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        chmod(path, S_IRUSR | S_IWUSR) != 0 || listen(listener, 1) != 0)
        err(1, "Weir's replay library cannot listen on %s", path);

    /* Signals stay with the program's own threads, and a client that vanishes raises no SIGPIPE. */
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (pthread_create(&thread, NULL, serve, GINT_TO_POINTER(listener)) != 0)
        errx(1, "Weir's replay library cannot start its thread");
    pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}
