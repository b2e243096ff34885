/* Script's handlers on truth values and text. */
#include <errno.h>
#include <math.h>

#include "control/script.h"
#include "lang/bounds.h"
#include "lang/scanner.h"

enum { ANY = 1, NEGATED = 2 };

static bool reply_bool(struct call *call, bool value)
{
    return reply(call, "%s", value ? "true" : "false");
}

static bool logic(struct call *call)
{
    g_auto(GStrv) words = split_words(call->text);
    bool any = call->handler->which & ANY, result = !any;
    for (char **word = words; *word; word++) {
        bool value;
        if (!parse_bool(*word, &value, call->error))
            return false;
        result = any ? result || value : result && value;
    }
    return reply_bool(call, result != !!(call->handler->which & NEGATED));
}

static bool choose(struct call *call)
{
    g_auto(GStrv) words = split_words(call->text);
    unsigned count = g_strv_length(words);
    bool condition;
    if (count != 2 && count != 3)
        return fail(call->error, "'if' takes a condition and one or two words");
    return parse_bool(words[0], &condition, call->error) && reply(call, "%s",
                                                                  condition  ? words[1]
                                                                  : words[2] ? words[2]
                                                                             : "");
}

static bool is_among(struct call *call)
{
    g_auto(GStrv) words = split_words(call->text);
    return reply_bool(call, words[0] && g_strv_contains((const char *const *)words + 1, words[0]));
}

static bool can_call(struct call *call)
{
    g_auto(GStrv) words = split_words(call->text);
    bool all = true;
    for (char **word = words; *word && all; word++) {
        struct handler_target target = {call->element, element_handler(call->element, *word)};
        all = (target.handler || handler_find(call->element, *word, &target, NULL)) &&
              (call->handler->which ? !!target.handler->write : !!target.handler->read);
    }
    return reply_bool(call, all);
}

static bool measure(struct call *call)
{
    return reply(call, "%zu", strlen(call->text));
}

static bool remove_quotes(struct call *call)
{
    g_autoptr(GString) text = unquote(call->text);
    return reply(call, "%s", text->str);
}

static bool tell_time(struct call *call)
{
    append_time(call->out, time_now());
    return true;
}

/* `flags` has been checked to hold a percent sign, flags, a width and a precision, and nothing else. */
static bool format_one(GString *out, const char *flags, char conversion, const char *word, GError **error)
{
    bool text = conversion == 's', integer = strchr("diuxXo", conversion);
    long double number = 0;
    if (!text && !script_parse_number(word, &number, error))
        return false;
    if (integer && !(number > -0x1p63L && number < 0x1p64L))
        return fail(error, "'%.80s' does not fit in 64 bits", word);
    g_autofree char *format = g_strdup_printf("%s%s%c", flags, text ? "" : integer ? "ll" : "L", conversion);
    g_autoptr(GString) bare = unquote(word);
    if (text)
        g_string_append_printf(out, format, bare->str);
    else if (integer)
        g_string_append_printf(out, format, (unsigned long long)(__int128)number);
    else
        g_string_append_printf(out, format, number);
    return true;
}

static bool format(struct call *call)
{
    const char *rest = call->text;
    g_autofree char *quoted = shift_word(&rest);
    g_autoptr(GString) pattern = unquote(quoted);
    for (const char *text = pattern->str; *text; text++) {
        if (*text != '%' || *++text == '%') {
            g_string_append_c(call->out, *text);
            continue;
        }
        g_autofree char *flags = g_strndup(text - 1, 1 + strspn(text, "-+ #.0123456789"));
        text += strlen(flags) - 1;
        text += strspn(text, "lhz");
        if (!*text || !strchr("diuxXoeEfFgGs", *text) ||
            !g_regex_match_simple("^%[-+ #0]*[0-9]{0,3}(\\.[0-9]{0,3})?$", flags, 0, 0))
            return fail(call->error, "'%.80s' has a conversion that sprintf does not know", pattern->str);
        if (!*rest)
            return fail(call->error, "'%.80s' needs more arguments", pattern->str);
        g_autofree char *word = shift_word(&rest);
        if (!format_one(call->out, flags, *text, word, call->error))
            return false;
    }
    return true;
}

const struct handler script_functions[] = {
    FUNCTION("and", logic, 0),
    FUNCTION("or", logic, ANY),
    FUNCTION("not", logic, NEGATED),
    FUNCTION("nand", logic, NEGATED),
    FUNCTION("nor", logic, ANY | NEGATED),
    FUNCTION("if", choose, 0),
    FUNCTION("in", is_among, 0),
    FUNCTION("readable", can_call, false),
    FUNCTION("writable", can_call, true),
    FUNCTION("now", tell_time, 0),
    READ("length", measure, "A function for scripts.", .parameter = true, .raw = true),
    READ("unquote", remove_quotes, "A function for scripts.", .parameter = true, .raw = true),
    READ("sprintf", format, "A function for scripts.", .parameter = true, .raw = true),
    {0},
};

static bool send_signal(const char *argument, GError **error)
{
    g_autofree char *name = shift_word(&argument);
    int number;
    if (!script_parse_signal(name, &number, error))
        return false;
    while (*argument) {
        g_autofree char *word = shift_word(&argument);
        uint64_t process;
        if (!parse_unsigned(word, INT32_MAX, &process, error))
            return false;
        if (kill(process, number))
            return fail(error, "cannot signal process %s: %s", word, g_strerror(errno));
    }
    return true;
}

/* These are not handlers, which would let a control socket's clients read files and send signals. */
bool script_call_private(const char *name, const char *argument, char **value, GError **error)
{
    if (!strcmp(name, "kill"))
        return send_signal(argument, error) && (*value = g_strdup(""));
    if (strcmp(name, "cat") != 0 && strcmp(name, "catq") != 0)
        return true;
    g_autoptr(GString) path = unquote(argument);
    g_autofree char *text = read_source(path->str, &(size_t){MAX_TEXT}, error);
    if (text)
        *value = name[3] ? quote(text, strlen(text)) : g_steal_pointer(&text);
    return *value;
}
