#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include "lang/graph.h"

/* Last, because it makes `fail` a macro. */
#include <cmocka.h>

static const char *const classes[] = {"A", "B", "Queue", "Discard", NULL};
static const char *const parameters[] = {"GIVEN=from outside", NULL};

/* The flat text on one line, or the error. */
static char *flat(const char *text)
{
    g_autoptr(GError) error = NULL;
    struct graph *graph = graph_parse(text, "test", parameters, classes, &error);
    if (!graph)
        return g_strdup(error->message);
    g_autofree char *formatted = graph_format(graph);
    graph_free(graph);
    g_autoptr(GRegex) space = g_regex_new("\\s+", 0, 0, NULL);
    return g_strchomp(g_regex_replace_literal(space, formatted, -1, 0, " ", 0, NULL));
}

static void assert_flat_has(const char *text, const char *expected)
{
    g_autofree char *result = flat(text);
    if (!strstr(result, expected))
        fail_msg("%.200s\n  gave: %s\n  expected: %s", text, result, expected);
}

static void configurations_flatten(void **state)
{
    static const char *const cases[][2] = {
        {"A -> B(1, (2), \")\") -> Discard", "A@1 :: A; B@2 :: B(1, (2), \")\"); Discard@3 :: Discard; A@1 -> B@2 ->"},
        {"\xef\xbb\xbf// note\r\na :: A\r\nb :: B /* x */ a[1]->[2]b\r\n", "a :: A; b :: B; a [1] -> [2] b;"},
        {"a, b :: A(1), c :: B", "a :: A(1); b :: A(1); c :: B;"},
        {"a, b, c :: A; a, b -> c; a -> c", "a -> c; b -> c;"},
        {"a, b, c :: A; a => b, c, [0,1] a", "a [1] -> c; a [2] -> a -> b; a [3] -> [1] a;"},
        {"a, b :: A; a [1-2] => [3-] b", "a [1] -> [3] b; a [2] -> [4] b;"},
        {"a, b :: A; a => ( [0] -> [0]; [1] -> q :: Queue -> [1] ) -> b", "a -> b; a [1] -> q -> b;"},
        {"a, b :: A; a -> (->) -> { -> } -> b", "a -> b;"},
        {"A -> c :: { input -> Queue -> output } -> B", "A@1 -> c/Queue@1 -> B@3;"},
        {"A@2 :: B; A", "A@2 :: B; A@3 :: A;"},
        {"elementclass Q Queue; Q(3)", "Q@1 :: Queue(3);"},
        {"elementclass C { $a, N $n, __REST__ $r | x :: A($a/$n/$r) } c :: C(1, 2, N 3, M 4)", "A(1/3/2, M 4)"},
        {"elementclass Queue { $a, $b | A($b) || ... } Queue(1); Queue(1, 2)",
         "Queue@1 :: Queue(1); Queue@2/A@1 :: A(2)"},
        {"elementclass C { input -> A || B -> output } c :: C -> Discard", "c/B@1 -> Discard@2"},
        {"A($a ${b}x ${c-none} '$a' \"$q\" $unknown); define($a 1, $b $a$a, $q \"x\")",
         "A(1 11x none '$a' \"\\\"x\\\"\" $unknown)"},
        {"define($GIVEN inside, $l p q r, $i 2) A($GIVEN ${l[$i]} $(add $i 1))", "A(from outside r $(add 2 1))"},
        {"define($v 1) elementclass C { A($v) } { define($v 2) C; B($v) }", "@1/B@2 :: B(2); @1/C@1/A@1 :: A(1);"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        assert_flat_has(cases[i][0], cases[i][1]);
        g_autofree char *once = flat(cases[i][0]), *twice = flat(once);
        assert_string_equal(once, twice);
    }
}

static void errors_name_their_place(void **state)
{
    static const char *const cases[][2] = {
        {"A\n-> Qeueu(3)", "test:2: unknown element class 'Qeueu'; did you mean 'Queue'?"},
        {"first :: A;\n\nfrist -> B",
         "test:3: 'frist' is neither a declared element nor an element class; did you mean 'first'?"},
        {"a :: A;\na :: B", "test:2: redeclaration of element 'a'\ntest:1:"},
        {"# 40 \"other\"\nA -> ;", "other:40: expected an element, not ';'"},
        {"A(1,\n2", "test:1: this '(' has no closing ')'"},
        {"A(1,\nit's) -> B", "test:2: this ' has no closing quote"},
        {"A;\n/* B", "test:2: this comment has no closing"},
        {"# a comment", "comments start with '//'"},
        {"{ A -> B", "'}' to close the compound element of line 1"},
        {"// old Mac line ends\rA;\r\n\rC", "test:4: 'C' is neither"},
        {"A }", "expected an element, not '}'"},
        {"A [0,1] -> [0,1] B", "takes '=>'"},
        {"A [0,1] => [0-2] B", "2 outputs cannot be paired with 3 inputs"},
        {"A [] => [] B", "only one port list"},
        {"A [70000] -> B", "a port number from 0 to 65535"},
        {"A [1]; B", "no arrow leaves this output port"},
        {"{ A -> input }", "nothing can lead to 'input'"},
        {"A -> { $a | input -> B }", "is used as () with 1 in and 0 out, but is defined as ($a) with 1 in and 0 out"},
        {"A => [0] ( [0] -> B; [1] -> B )", "nothing leads to this connection from port 1"},
        {"define($a 1, $a 2)", "'$a' is defined twice"},
        {"define($a $b, $b $a) A($a)", "is defined by itself"},
        {"require(package x)", "cannot provide 'package x'"},
        {"\nrequire(library /no/such/file)", "test:2: cannot read /no/such/file"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_flat_has(cases[i][0], cases[i][1]);
}

static void growth_is_bounded(void **state)
{
    g_autofree char *braces = g_strnfill(100000, '{'), *groups = g_strnfill(100000, '(');
    assert_flat_has(braces, "nested more than 100 deep");
    assert_flat_has(groups, "nested more than 100 deep");

    g_autoptr(GString) text = g_string_new("elementclass C0 { A }");
    for (int i = 0; i < 200; i++)
        g_string_append_printf(text, "elementclass C%d { C%d }", i + 1, i);
    assert_flat_has(g_string_append(text, "C200")->str, "nested more than 100 deep");

    g_string_assign(text, "A($v40) define($v0 xxxxxxxx)");
    for (int i = 0; i < 40; i++)
        g_string_append_printf(text, "define($v%d $v%d$v%d)", i + 1, i, i);
    assert_flat_has(text->str, "more than 256 MB");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(configurations_flatten),
        cmocka_unit_test(errors_name_their_place),
        cmocka_unit_test(growth_is_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
