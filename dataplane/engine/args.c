/* Matches a configuration string to a class's table of arguments. */
#include "engine/internal.h"

#define EACH_ARG(arg, element) for (const struct arg *arg = (element)->class->args; arg && arg->keyword; arg++)

static uint64_t bit_of(const struct element *element, const struct arg *arg)
{
    return UINT64_C(1) << (arg - element->class->args);
}

static const struct arg *find_keyword(const struct element *element, const char *word, size_t length)
{
    EACH_ARG(arg, element)
    {
        if (strncmp(arg->keyword, word, length) == 0 && !arg->keyword[length])
            return arg;
    }
    return NULL;
}

bool arg_given(const struct element *element, const char *keyword)
{
    const struct arg *arg = find_keyword(element, keyword, strlen(keyword));
    /* Classes that share their code do not all have every keyword. */
    return arg && element->private->given & bit_of(element, arg);
}

static bool parse_value(struct element *element, const struct arg *arg, const char *text, GError **error)
{
    g_assert(!arg->type->size || arg->type->size == arg->size);
    bool secret = arg->flags & SECRET;
    if (arg->type->parse(element, arg, text, (char *)element->state + arg->offset, secret ? NULL : error))
        return true;
    if (secret)
        fail(error, "expected %s", arg->type->name);
    if (!is_located(error))
        g_prefix_error(error, "%s: ", arg->keyword);
    return false;
}

static bool suggest_keyword(const struct element *element, const char *text, GError **error)
{
    g_autofree char *word = shift_word(&text);
    g_autoptr(GPtrArray) keywords = g_ptr_array_new_null_terminated(1, NULL, true);
    EACH_ARG(arg, element)
    {
        g_ptr_array_add(keywords, (char *)arg->keyword);
    }
    return suggest(error, word, (const char *const *)keywords->pdata);
}

static const struct arg *next_positional(const struct element *element, const struct arg *after)
{
    EACH_ARG(arg, element)
    {
        if ((!after || arg > after) && arg->flags & POSITIONAL)
            return arg;
    }
    return NULL;
}

struct match {
    const struct arg *arg; /* NULL for an item of the list, or an argument too many */
    const char *value;
};

static struct match match_argument(const struct element *element, const char *text, const struct arg **position)
{
    size_t length = strcspn(text, " \t\r\n");
    const struct arg *arg = text[length] ? find_keyword(element, text, length) : NULL;
    if (arg)
        return (struct match){arg, skip_blank(text + length)};
    if ((arg = next_positional(element, *position)))
        *position = arg;
    return (struct match){arg, text};
}

static bool take_argument(struct element *element, const char *text, struct match match, GError **error)
{
    if (match.arg) {
        element->private->given |= bit_of(element, match.arg);
        return parse_value(element, match.arg, match.value, error);
    }
    if (element->class->item)
        return element->class->item(element, text, error);

    /* Only the first word is shown, since the rest may be the secret of a misspelt keyword. */
    int length = (int)strcspn(text, " \t\r\n");
    return fail(error, text[length] ? "unknown keyword '%.*s'" : "too many arguments, from '%.*s' on", MIN(length, 60),
                text);
}

/* Handlers show the configuration, so the secrets are taken out of it once they are parsed. */
static void hide_secrets(struct element *element, const GArray *arguments)
{
    GString *shown = g_string_new(NULL);
    const struct arg *position = NULL;
    for (unsigned i = 0; i < arguments->len; i++) {
        const char *text = g_array_index(arguments, struct argument, i).text;
        struct match match = match_argument(element, text, &position);
        g_string_append(shown, i ? ", " : "");
        if (match.arg && match.arg->flags & SECRET)
            g_string_append_printf(shown, "%.*s<hidden>", (int)(match.value - text), text);
        else
            g_string_append(shown, text);
    }
    g_free(element->config);
    element->private->declaration->config = element->config = g_string_free(shown, false);
}

bool args_parse(struct element *element, GError **error)
{
    EACH_ARG(arg, element)
    {
        if (arg->fallback && !parse_value(element, arg, arg->fallback, error))
            return element_blame(element, element->place, error);
    }

    g_autoptr(GArray) arguments = split_arguments(element->config, element->private->declaration->config_place);
    const struct arg *position = NULL;
    bool secrets = false;
    for (unsigned i = 0; i < arguments->len; i++) {
        const struct argument *argument = &g_array_index(arguments, struct argument, i);
        struct match match = match_argument(element, argument->text, &position);
        secrets |= match.arg && match.arg->flags & SECRET;
        if (!*argument->text || take_argument(element, argument->text, match, error))
            continue;
        if (match.value == argument->text)
            suggest_keyword(element, argument->text, error);
        return element_blame(element, argument->place, error);
    }

    EACH_ARG(arg, element)
    {
        if (arg->flags & MANDATORY && !(element->private->given & bit_of(element, arg))) {
            fail(error, "%s is required", arg->keyword);
            return element_blame(element, element->place, error);
        }
    }
    if (secrets)
        hide_secrets(element, arguments);
    return true;
}

void args_release(struct element *element)
{
    EACH_ARG(arg, element)
    {
        if (arg->type->release)
            arg->type->release((char *)element->state + arg->offset);
    }
}
