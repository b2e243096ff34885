/* The rules as Click prints a classifier: steps that each compare one masked 32-bit word, and jump. It says what the
 * filter decides for whole IPv4 packets. The matcher reaches the same decisions another way. */
#include "filter/rules.h"

enum { LINK_BASE = 2, IP_BASE = 256, TRANSPORT_BASE = 512, PROTOCOL_OFFSET = 9, FRAGMENT_OFFSET = 6 };

/* A jump goes to the step with that number, or out to an action. */
#define TO_ACTION(action) (-1 - (int)(action))
enum { TO_NEXT_CONDITION = G_MININT, TO_NEXT_TERM };

struct program_step {
    unsigned offset;
    uint32_t value, mask;
    int yes, no;
};

struct program {
    GArray *steps;
    unsigned safe_length;
};

static void retarget(struct program *program, unsigned first, int from, int to)
{
    for (unsigned i = first; i < program->steps->len; i++) {
        struct program_step *step = &g_array_index(program->steps, struct program_step, i);
        step->yes = step->yes == from ? to : step->yes;
        step->no = step->no == from ? to : step->no;
    }
}

static void add_step(struct program *program, struct filter_field field, uint32_t mask, uint32_t value, int yes, int no)
{
    static const unsigned bases[] = {
        [FILTER_LINK] = LINK_BASE, [FILTER_IP] = IP_BASE, [FILTER_TRANSPORT] = TRANSPORT_BASE};
    unsigned start = bases[field.layer] + field.offset, end = start + field.bits / 8;
    unsigned offset = end - (start & ~3U) <= 4 ? start & ~3U : start, shift = 8 * (offset + 4 - end);
    struct program_step step = {offset, value << shift, mask << shift, yes, no};
    g_array_append_val(program->steps, step);
    program->safe_length = MAX(program->safe_length, end);
}

/* A range is a list of aligned blocks. Moving by masked arithmetic skips the bits that the mask leaves out. */
static void add_range(struct program *program, struct condition condition)
{
    for (uint32_t low = condition.low;;) {
        uint32_t free = 0;
        for (uint32_t rest = condition.mask;
             rest && !(low & rest & -rest) && (low | free | (rest & -rest)) <= condition.high; rest &= rest - 1)
            free |= rest & -rest;
        bool last = (low | free) >= condition.high;
        add_step(program, condition.field, condition.mask & ~free, low, TO_NEXT_CONDITION,
                 last ? TO_NEXT_TERM : (int)program->steps->len + 1);
        if (last)
            return;
        low = ((low | free | ~condition.mask) + 1) & condition.mask;
    }
}

/* Returns false if no whole IPv4 packet meets the condition. */
static bool add_condition(struct program *program, struct condition condition)
{
    struct filter_field fragment = header_field(FILTER_IP, FRAGMENT_OFFSET, 2);
    if (condition.field.layer != FILTER_FACT) {
        add_range(program, condition);
    } else if (condition.field.offset == FACT_PROTOCOL) {
        condition.field = header_field(FILTER_IP, PROTOCOL_OFFSET, 1);
        add_range(program, condition);
    } else if (condition.field.offset == FACT_FRAGMENT || condition.field.offset == FACT_TRANSPORT_LENGTH) {
        bool is_length = condition.field.offset == FACT_TRANSPORT_LENGTH, wants_zero = (condition.low > 0) == is_length;
        if (is_length && condition.low > 0 && condition.high < UINT16_MAX)
            return false;
        add_step(program, fragment, is_length ? 0x1fff : 0x3fff, 0, wants_zero ? TO_NEXT_CONDITION : TO_NEXT_TERM,
                 wants_zero ? TO_NEXT_TERM : TO_NEXT_CONDITION);
    } else if (condition.field.bits == 1) {
        return condition.low == (condition.field.offset == FACT_IPV4);
    } else {
        return condition.high == UINT16_MAX;
    }
    return true;
}

static void add_term(struct program *program, const struct term *term, uint16_t action)
{
    struct program before = *program;
    unsigned first = program->steps->len;
    for (unsigned i = 0; i < term->count; i++) {
        unsigned start = program->steps->len;
        if (!add_condition(program, term->conditions[i])) {
            g_array_set_size(program->steps, first);
            *program = before;
            return;
        }
        retarget(program, start, TO_NEXT_CONDITION, program->steps->len);
    }
    if (program->steps->len == first)
        add_step(program, header_field(FILTER_IP, 0, 4), 0, 0, first + 1, TO_NEXT_TERM);
    retarget(program, first, program->steps->len, TO_ACTION(action));
    retarget(program, first, TO_NEXT_TERM, program->steps->len);
}

static void print_jump(int jump, GString *out)
{
    if (jump >= 0)
        g_string_append_printf(out, "step %d", jump);
    else if (jump == TO_ACTION(ACTION_DROP))
        g_string_append(out, "[X]");
    else
        g_string_append_printf(out, "[%d]", -1 - jump);
}

void rules_print_program(const struct rules *rules, GString *out)
{
    unsigned count = rules_first_catch_all(rules);
    uint16_t otherwise = count < rules->list->len ? rule_at(rules, count)->action : ACTION_DROP;
    while (count && rule_at(rules, count - 1)->action == otherwise)
        count--;
    g_autoptr(GArray) steps = g_array_new(false, false, sizeof(struct program_step));
    struct program program = {steps};
    for (unsigned i = 0; i < count; i++)
        for (unsigned t = 0; t < rule_at(rules, i)->terms->len; t++)
            add_term(&program, rule_at(rules, i)->terms->pdata[t], rule_at(rules, i)->action);
    retarget(&program, 0, steps->len, TO_ACTION(otherwise));
    for (unsigned i = 0; i < steps->len; i++) {
        const struct program_step *step = &g_array_index(steps, struct program_step, i);
        g_string_append_printf(out, "%2u %3u/%08x%%%08x  yes->", i, step->offset, step->value, step->mask);
        print_jump(step->yes, out);
        g_string_append(out, "  no->");
        print_jump(step->no, out);
        g_string_append_c(out, '\n');
    }
    if (!steps->len) {
        g_string_append(out, "all->");
        print_jump(TO_ACTION(otherwise), out);
        g_string_append_c(out, '\n');
    }
    g_string_append_printf(out, "safe length %u\nalignment offset 0\n", program.safe_length);
}
