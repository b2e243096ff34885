/* Script's instructions, from text. */
#include "control/script.h"
#include "lang/expand.h"

static const struct {
    const char *word;
    struct instruction instruction;
} words[] = {
    {"set", {SET}},
    {"setq", {SET, true}},
    {"init", {INIT}},
    {"initq", {INIT, true}},
    {"export", {EXPORT}},
    {"exportq", {EXPORT, true}},
    {"print", {PRINT}},
    {"printq", {PRINT, true}},
    {"printn", {PRINT, false, true}},
    {"printnq", {PRINT, true, true}},
    {"read", {READ_ALOUD}},
    {"readq", {READ_ALOUD, true}},
    {"write", {WRITE_TO}},
    {"writeq", {WRITE_TO, true}},
    {"pause", {PAUSE}},
    {"wait_stop", {PAUSE}},
    {"wait_step", {PAUSE}},
    {"wait", {WAIT}},
    {"wait_for", {WAIT}},
    {"wait_time", {WAIT}},
    {"label", {LABEL}},
    {"goto", {GOTO}},
    {"return", {RETURN}},
    {"returnq", {RETURN, true}},
    {"error", {ERROR}},
    {"errorq", {ERROR, true}},
    {"end", {END}},
    {"exit", {EXIT}},
    {"stop", {STOP}},
    {"loop", {LOOP}},
};

static bool find_word(const char *word, struct instruction *instruction, GError **error)
{
    const char *names[G_N_ELEMENTS(words) + 1] = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        names[i] = words[i].word;
        if (!strcmp(word, names[i])) {
            *instruction = words[i].instruction;
            return true;
        }
    }
    fail(error, "unknown instruction '%.80s'", word);
    return suggest(error, word, names);
}

static void clear_instruction(void *pointer)
{
    struct instruction *instruction = pointer;
    g_free(instruction->name);
    g_free(instruction->text);
}

static bool check(const struct instruction *instruction, const char *word, GError **error)
{
    const char *name = instruction->name, *text = instruction->text;
    bool literal = *text && !strchr(text, '$');
    uint64_t number;
    switch (instruction->operation) {
    case SET:
    case INIT:
    case EXPORT:
        return (*name && !*skip_variable_name(name)) ||
               fail(error, "'%s' needs a variable's name, without a '$'", word);
    case READ_ALOUD:
    case WRITE_TO:
        return *text || fail(error, "'%s' needs a handler", word);
    case PAUSE:
        return !literal || parse_unsigned(text, UINT32_MAX, &number, error);
    case WAIT:
        return !literal || parse_duration(text, &number, error);
    case LABEL:
        return (*name && !*text) || fail(error, "'label' needs one word");
    default:
        return instruction->operation < END || !*text || fail(error, "nothing can follow '%s'", word);
    }
}

bool script_add_instruction(struct element *element, const char *text, GError **error)
{
    struct script *self = element->state;
    g_autofree char *word = shift_word(&text);
    struct instruction instruction = {LABEL};
    if (!*word)
        return true;
    if (!find_word(word, &instruction, error))
        return false;
    enum operation operation = instruction.operation;
    if (operation == WAIT && !*text)
        instruction.operation = PAUSE;
    if (operation <= EXPORT || operation == LABEL || operation == GOTO) {
        instruction.name = shift_word(&text);
    } else if (operation == PRINT && *text == '>') {
        const char *arrows = text[1] == '>' ? ">>" : ">";
        text += strlen(arrows);
        g_autofree char *file = shift_word(&text);
        instruction.name = g_strconcat(arrows, " ", file, NULL);
    }
    instruction.text = g_strdup(text);
    if (!self->instructions) {
        self->instructions = g_array_new(false, false, sizeof instruction);
        g_array_set_clear_func(self->instructions, clear_instruction);
    }
    g_array_append_val(self->instructions, instruction);
    return check(&instruction, word, error);
}

bool script_find_label(const struct script *self, const char *label, unsigned *target, GError **error)
{
    void *index;
    if (g_hash_table_lookup_extended(self->labels, label, NULL, &index)) {
        *target = GPOINTER_TO_UINT(index);
        return true;
    }
    struct instruction builtin = {LOOP};
    if (!strcmp(label, "begin") || (find_word(label, &builtin, NULL) && builtin.operation >= ERROR)) {
        *target = self->instructions->len + builtin.operation;
        return true;
    }
    g_autofree const char **labels = (const char **)g_hash_table_get_keys_as_array(self->labels, NULL);
    fail(error, "there is no label '%.80s'", label);
    return suggest(error, label, labels);
}

bool script_resolve_labels(struct script *self, GError **error)
{
    struct instruction *all = (struct instruction *)self->instructions->data;
    self->labels = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = 0; i < self->instructions->len; i++)
        if (all[i].operation == LABEL && !g_hash_table_insert(self->labels, all[i].name, GUINT_TO_POINTER(i)))
            return fail(error, "there are two labels '%.80s'", all[i].name);
    for (unsigned i = 0; i < self->instructions->len; i++)
        if (all[i].operation == GOTO && !script_find_label(self, all[i].name, &all[i].target, error))
            return false;
    return true;
}
