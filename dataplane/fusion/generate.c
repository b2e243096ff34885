/* Writes each pass as one function: a label for each member, and a goto for each connection between them. */
#include "fusion/fusion.h"

#define emit(...) g_string_append_printf(out, __VA_ARGS__)

static struct element *member_of(const struct pass *pass, unsigned member)
{
    return pass->members->pdata[member];
}

static void emit_includes(GString *out, const GPtrArray *passes)
{
    g_autoptr(GHashTable) included = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    emit("#define WEIR_FUSED\n#include \"engine/kernel.h\"\n"
         "typedef uint8_t unaligned8;\ntypedef uint64_t unaligned64 __attribute__((aligned(1)));\n");
    for (unsigned i = 0; i < passes->len; i++) {
        const struct pass *pass = passes->pdata[i];
        for (unsigned member = 0; member < pass->members->len; member++) {
            const struct element_class *class = member_of(pass, member)->class;
            char *source = kernel_source(class);
            if (g_hash_table_add(included, source))
                emit("#include \"%s\"\n", source);
            emit("static_assert(sizeof(struct %s) == %zu, \"the source is not the program's\");\n", class->prefix,
                 class->size);
        }
    }
}

/* The copy of the state is never made: the compiler loads the fields that the kernel uses, and folds the fixed ones. */
static void emit_setup(GString *out, const struct pass *pass, unsigned m)
{
    const struct element *element = member_of(pass, m);
    const struct element_class *class = element->class;
    if (!class->fixed) {
        emit("        const struct %s *self%u = members[%u]->state;\n", class->prefix, m, m);
        return;
    }
    emit("        struct %s copy%u = *(struct %s *)members[%u]->state;\n", class->prefix, m, class->prefix, m);
    emit("        const struct %s *self%u = &copy%u;\n", class->prefix, m, m);
}

/* Plain stores, since GCC does not see through a memcpy from a string. They stand right before the kernel, since it
 * does not follow them into a loop that has many paths. */
static void emit_constants(GString *out, const struct element *element, unsigned m)
{
    const struct element_class *class = element->class;
    for (size_t done = 0, width; done < class->fixed; done += width) {
        uint64_t word = 0;
        width = class->fixed - done >= sizeof word ? sizeof word : 1;
        memcpy(&word, (const char *)element->state + done, width);
        emit("        *(unaligned%zu *)((char *)&copy%u + %zu) = %#" G_GINT64_MODIFIER "x;\n", 8 * width, m, done,
             word);
    }
}

static void emit_output(GString *out, const struct pass *pass, unsigned m, unsigned port)
{
    const struct element *element = member_of(pass, m);
    const struct link *link = &element->output[port];
    int next = pass_follow(pass, element, port);
    bool main = port == g_array_index(pass->main_output, unsigned, m);
    bool usual = main && m == pass->usual_member;
    if (next < 0 && !usual && !link->element->class->terminal)
        return;

    emit(main ? "        if (likely(verdict == %u))" : "        if (verdict == %u)", port);
    if (next >= 0)
        emit(" { input = %u; goto member%d; }\n", link->port, next);
    else if (usual)
        emit(" { pass_close(&p, &opened, 0, %d); exit = pass_exit(%u, 0, %u); goto done; }\n",
             !link->element->class->terminal, m, port);
    else
        emit(" { exit = pass_exit(%u, 0, %u); goto bare; }\n", m, port);
}

static void emit_member(GString *out, const struct pass *pass, unsigned m)
{
    const struct element *element = member_of(pass, m);
    emit("    member%u:\n", m);
    emit_constants(out, element, m);
    emit("        verdict = %s_kernel(self%u, &(struct step){members[%u], local%u, %s, i, input}, &p);\n",
         element->class->prefix, m, m, m, needs_prepare(element) ? "step.stage" : "NULL");
    unsigned main = g_array_index(pass->main_output, unsigned, m);
    if (element->outputs)
        emit_output(out, pass, m, main);
    for (unsigned port = 0; port < element->outputs; port++)
        if (port != main)
            emit_output(out, pass, m, port);
    emit("        exit = pass_exit(%u, input, verdict);\n        goto leave;\n", m);
}

static void emit_pass(GString *out, const struct pass *pass, unsigned number)
{
    const struct element_class *head = member_of(pass, 0)->class;
    emit("\n__attribute__((visibility(\"default\")))\n"
         "void weir_pass_%u(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count)\n{\n"
         "    struct element *const *members = element->members;\n",
         number);
    for (unsigned m = 0; m < pass->members->len; m++)
        emit("    void *local%u = element_local(members[%u]);\n", m, m);
    if (needs_prepare(member_of(pass, 0)))
        emit("    struct step step = {element, local0, .port = port};\n    KERNEL_PREPARE(%s, element->state, step);\n",
             head->prefix);

    emit("    RUN_PASS(members, pass_exit(%u, 0, %u), mbufs, count, i,\n", pass->usual_member, pass->usual_port);
    for (unsigned m = 0; m < pass->members->len; m++)
        emit_setup(out, pass, m);
    emit("    , ({\n"
         "        struct packet opened = packet_open(mbufs[i]), p = opened;\n"
         "        unsigned input = port;\n        int verdict;\n        uint64_t exit;\n");
    for (unsigned m = 0; m < pass->members->len; m++)
        emit_member(out, pass, m);
    emit("    bare:\n        pass_close(&p, &opened, 0, false);\n        goto done;\n"
         "    leave:\n        pass_close(&p, &opened, verdict, true);\n"
         "    done:\n        exit;\n    }))\n}\n");
}

char *generate_passes(const GPtrArray *passes)
{
    GString *out = g_string_new(NULL);
    emit_includes(out, passes);
    for (unsigned i = 0; i < passes->len; i++)
        emit_pass(out, passes->pdata[i], i);
    return g_string_free(out, false);
}
