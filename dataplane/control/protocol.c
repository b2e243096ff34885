#include "control/protocol.h"

enum { OK = 200, SYNTAX = 500, UNKNOWN = 501, NO_ELEMENT = 510, NO_HANDLER = 511, FAILED = 520, DENIED = 530 };

void protocol_greet(struct conversation *conversation)
{
    g_string_append(conversation->out, "Click::ControlSocket/1.3\r\n");
}

G_GNUC_PRINTF(3, 4) static void answer(struct conversation *conversation, int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_auto(GStrv) lines = g_strsplit_set(message, "\r\n", 0);
    for (char **line = lines; *line; line++)
        g_string_append_printf(conversation->out, "%d%c%s\r\n", code, line[1] ? '-' : ' ', *line);
}

void protocol_answer_write(struct conversation *conversation, const char *handler, const GError *error)
{
    if (error)
        answer(conversation, FAILED, "Write handler '%s' error:\n%s", handler, error->message);
    else
        answer(conversation, OK, "Write handler '%s' OK", handler);
}

static void skip_late_line_feed(struct conversation *conversation)
{
    if (conversation->after_cr && conversation->taken < conversation->in->len) {
        conversation->taken += conversation->in->str[conversation->taken] == '\n';
        conversation->after_cr = false;
    }
}

/* Takes a line, without its ending, or returns NULL if it has not all arrived. */
static char *take_line(struct conversation *conversation)
{
    skip_late_line_feed(conversation);
    const GString *in = conversation->in;
    size_t start = conversation->taken, end = start + conversation->searched;
    while (end < in->len && in->str[end] != '\r' && in->str[end] != '\n')
        end++;
    conversation->searched = end - start;
    if (end == in->len && (!conversation->ended || end == start))
        return NULL;
    conversation->searched = 0;
    conversation->after_cr = in->str[end] == '\r';
    conversation->taken = MIN(end + 1, in->len);
    return g_strndup(in->str + start, end - start);
}

static bool take_counted(struct conversation *conversation, size_t length)
{
    skip_late_line_feed(conversation);
    if (conversation->in->len - conversation->taken < length)
        return false;
    g_string_append_len(conversation->data, conversation->in->str + conversation->taken, length);
    conversation->taken += length;
    return true;
}

static bool take_until(struct conversation *conversation, const char *terminator)
{
    for (;;) {
        g_autofree char *line = take_line(conversation);
        if (!line)
            return false;
        g_autofree char *trimmed = g_strchomp(g_strdup(line));
        if (!strcmp(trimmed, terminator))
            return true;
        g_string_append_c(g_string_append(conversation->data, line), '\n');
    }
}

static bool find(struct conversation *conversation, const struct server_user *user, const char *path, bool write,
                 struct handler_target *target)
{
    struct router *router = user->element->router;
    char *dot;
    unsigned long number = strtoul(path, &dot, 10);
    g_autofree char *named = g_ascii_isdigit(*path) && *dot == '.' && number && number <= router->count
                                 ? g_strconcat(router->elements[number - 1]->name, dot, NULL)
                                 : g_strdup(path);
    g_autoptr(GError) error = NULL;
    if (!handler_find(router->root, named, target, &error)) {
        dot = strchr(named, '.');
        g_autofree char *element = dot ? g_strndup(named, dot - named) : NULL;
        answer(conversation, element && !router_find(router->root, element, NULL) ? NO_ELEMENT : NO_HANDLER, "%s",
               error->message);
    } else if (write && user->read_only) {
        answer(conversation, DENIED, "This socket is READONLY");
    } else if (write ? !target->handler->write : !target->handler->read) {
        answer(conversation, DENIED, "Handler '%s' cannot be %s", path, write ? "written" : "read");
    } else if (user->read_only && target->handler->acts) {
        answer(conversation, DENIED, "This socket is READONLY, and reading '%s' can change things", path);
    } else {
        return true;
    }
    return false;
}

static enum command_result call(struct conversation *conversation, const struct server_user *user, const char *path,
                                bool write)
{
    const GString *data = conversation->data;
    struct handler_target target;
    if (!find(conversation, user, path, write, &target))
        return COMMAND_DONE;
    if (write && target.element == target.element->router->root && !strcmp(target.handler->name, "hotconfig"))
        return COMMAND_REPLACE;
    g_autoptr(GError) error = NULL;
    g_autoptr(GString) value = g_string_new(NULL);
    if (strlen(data->str) != data->len) {
        answer(conversation, SYNTAX, "A handler's text cannot hold a zero byte");
    } else if (write) {
        handler_write(target, data->str, &error);
        protocol_answer_write(conversation, path, error);
    } else if (!handler_read(target, data->str, value, &error)) {
        answer(conversation, FAILED, "Read handler '%s' error:\n%s", path, error->message);
    } else {
        answer(conversation, OK, "Read handler '%s' OK", path);
        g_string_append_printf(conversation->out, "DATA %zu\r\n", value->len);
        g_string_append_len(conversation->out, value->str, value->len);
    }
    return COMMAND_DONE;
}

static enum command_result obey(struct conversation *conversation, const struct server_user *user)
{
    static const char *const verbs[] = {"READ",  "GET",   "READDATA",  "READUNTIL",  "CHECKREAD",
                                        "WRITE", "SET",   "WRITEDATA", "WRITEUNTIL", "CHECKWRITE",
                                        "QUIT",  "CLOSE", "HELP",      NULL};
    const char *rest = conversation->command;
    g_autofree char *word = shift_word(&rest), *verb = g_ascii_strup(word, -1), *path = shift_word(&rest);
    bool write = strstr(verb, "WRITE") || !strcmp(verb, "SET");
    uint64_t length;
    if (!*verb)
        return COMMAND_DONE;
    if (!g_strv_contains(verbs, verb)) {
        answer(conversation, UNKNOWN, "Unknown command '%.80s'; try HELP", word);
    } else if (!strcmp(verb, "QUIT") || !strcmp(verb, "CLOSE")) {
        answer(conversation, OK, "Goodbye!");
        return COMMAND_QUIT;
    } else if (!strcmp(verb, "HELP")) {
        answer(conversation, OK,
               "READ or WRITE handler [text]\nREADDATA or WRITEDATA handler length\n"
               "READUNTIL or WRITEUNTIL handler [last line]\nCHECKREAD or CHECKWRITE handler\nQUIT");
    } else if (!*path) {
        answer(conversation, SYNTAX, "%s needs a handler", verb);
    } else if (g_str_has_prefix(verb, "CHECK")) {
        if (find(conversation, user, path, write, &(struct handler_target){0}))
            answer(conversation, OK, "%s handler '%s' OK", write ? "Write" : "Read", path);
    } else if (g_str_has_suffix(verb, "UNTIL")) {
        return take_until(conversation, rest) ? call(conversation, user, path, write) : COMMAND_INCOMPLETE;
    } else if (!g_str_has_suffix(verb, "DATA")) {
        g_string_assign(conversation->data, rest);
        return call(conversation, user, path, write);
    } else if (parse_unsigned(rest, COMMAND_MAX, &length, NULL)) {
        return take_counted(conversation, length) ? call(conversation, user, path, write) : COMMAND_INCOMPLETE;
    } else {
        /* Whatever follows would be taken for commands. */
        answer(conversation, SYNTAX, "%s needs a length of at most %d bytes", verb, COMMAND_MAX);
        return COMMAND_QUIT;
    }
    return COMMAND_DONE;
}

enum command_result protocol_step(struct conversation *conversation, const struct server_user *user)
{
    if (!conversation->command) {
        g_string_truncate(conversation->data, 0);
        if ((conversation->command = take_line(conversation)))
            g_strchomp(conversation->command);
    }
    enum command_result result = conversation->command ? obey(conversation, user) : COMMAND_INCOMPLETE;
    if (result != COMMAND_INCOMPLETE) {
        g_clear_pointer(&conversation->command, g_free);
    } else if (conversation->in->len - conversation->taken + conversation->data->len > COMMAND_MAX) {
        answer(conversation, SYNTAX, "A command has at most %d bytes", COMMAND_MAX);
        return COMMAND_QUIT;
    }
    return result;
}
