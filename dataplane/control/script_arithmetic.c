/* Script's handlers on numbers. A long double holds every 64-bit integer exactly, so one type serves both kinds. */
#include <math.h>

#include "control/script.h"

enum function {
    ADD,
    SUB,
    MUL,
    DIV,
    IDIV,
    MIN_OF,
    MAX_OF,
    AVG,
    COUNT,
    POPCOUNT,
    GT_VEC,
    RANDOM,
    MOD,
    REM, /* of two numbers */
    NEG,
    ABS,
    CEIL,
    FLOOR,
    ROUND,
    SWAP16,
    SWAP32, /* of one */
};
enum { LESS = 1, EQUAL = 2, GREATER = 4 };

bool script_parse_number(const char *text, long double *number, GError **error)
{
    uint64_t natural;
    int64_t integer;
    char *end;
    if (parse_unsigned(text, UINT64_MAX, &natural, NULL))
        *number = natural;
    else if (parse_signed(text, INT64_MIN, INT64_MAX, &integer, NULL))
        *number = integer;
    else if (!isfinite(*number = strtold(text, &end)) || end == text || *end)
        return fail(error, "expected a number, not '%.80s'", text);
    return true;
}

static long double combine(enum function function, long double so_far, long double next)
{
    switch (function) {
    case ADD:
    case AVG:
        return so_far + next;
    case SUB:
        return so_far - next;
    case MUL:
        return so_far * next;
    case MIN_OF:
        return fminl(so_far, next);
    case MAX_OF:
        return fmaxl(so_far, next);
    case MOD:
    case REM:
        return fmodl(so_far, next);
    default:
        return so_far / next;
    }
}

static long double pick_random(const long double *numbers, unsigned count)
{
    long double low = count > 1 ? numbers[0] : 0, high = count > 1 ? numbers[1] : count ? numbers[0] - 1 : INT32_MAX;
    return high >= low && high - low < 0x1p63L ? low + random_below(high - low + 1) : NAN;
}

static long double apply(enum function function, const long double *numbers, unsigned count)
{
    long double result = count ? numbers[0] : 0;
    unsigned matches = 0;
    switch (function) {
    case COUNT:
        return count;
    case POPCOUNT:
    case GT_VEC:
        for (unsigned i = 0; i < count; i++)
            matches += function == POPCOUNT ? numbers[i] != 0 : numbers[i] > numbers[0];
        return matches;
    case RANDOM:
        return pick_random(numbers, count);
    case NEG:
        return -result;
    case ABS:
        return fabsl(result);
    case CEIL:
        return ceill(result);
    case FLOOR:
        return floorl(result);
    case ROUND:
        return roundl(result);
    case SWAP16:
        return result >= 0 && result <= UINT16_MAX ? (long double)GUINT16_TO_BE((uint16_t)result) : NAN;
    case SWAP32:
        return result >= 0 && result <= UINT32_MAX ? (long double)GUINT32_TO_BE((uint32_t)result) : NAN;
    default:
        for (unsigned i = 1; i < count; i++)
            result = combine(function, result, numbers[i]);
        return function == AVG ? result / count : function == IDIV ? truncl(result) : result;
    }
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): it does not know g_autofree */
static bool calculate(struct call *call)
{
    enum function function = call->handler->which;
    g_auto(GStrv) words = split_words(call->text);
    unsigned count = g_strv_length(words), wanted = function >= NEG ? 1 : function >= MOD ? 2 : count;
    if (count != wanted)
        return fail(call->error, "'%s' takes %s", call->handler->name, wanted == 1 ? "one number" : "two numbers");
    g_autofree long double *numbers = g_new0(long double, count + 1);
    for (unsigned i = 0; i < count; i++)
        if (!script_parse_number(words[i], &numbers[i], call->error))
            return false;
    long double result = apply(function, numbers, count) + 0.0L; /* the sum has no negative zero */
    if (!isfinite(result))
        return fail(call->error, "'%s %.80s' has no value", call->handler->name, call->text);
    if (result == truncl(result) && fabsl(result) < 0x1p64L)
        return reply(call, "%.0Lf", result);
    /* Differences of time stamps need more digits than other fractions should show. */
    return reply(call, "%.*Lg", fabsl(result) < 1e6L ? 12 : 18, result);
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */

static bool compare(struct call *call)
{
    g_auto(GStrv) words = split_words(call->text);
    if (g_strv_length(words) != 2)
        return fail(call->error, "'%s' takes two words", call->handler->name);
    long double a, b;
    if (!script_parse_number(words[0], &a, NULL) || !script_parse_number(words[1], &b, NULL)) {
        g_autoptr(GString) left = unquote(words[0]), right = unquote(words[1]);
        a = g_strcmp0(left->str, right->str);
        b = 0;
    }
    return reply(call, "%s", call->handler->which & (a < b ? LESS : a > b ? GREATER : EQUAL) ? "true" : "false");
}

const struct handler script_arithmetic[] = {
    FUNCTION("add", calculate, ADD),          FUNCTION("sub", calculate, SUB),
    FUNCTION("mul", calculate, MUL),          FUNCTION("div", calculate, DIV),
    FUNCTION("idiv", calculate, IDIV),        FUNCTION("min", calculate, MIN_OF),
    FUNCTION("max", calculate, MAX_OF),       FUNCTION("avg", calculate, AVG),
    FUNCTION("count", calculate, COUNT),      FUNCTION("popcount", calculate, POPCOUNT),
    FUNCTION("gt_vec", calculate, GT_VEC),    FUNCTION("random", calculate, RANDOM),
    FUNCTION("mod", calculate, MOD),          FUNCTION("rem", calculate, REM),
    FUNCTION("neg", calculate, NEG),          FUNCTION("abs", calculate, ABS),
    FUNCTION("ceil", calculate, CEIL),        FUNCTION("floor", calculate, FLOOR),
    FUNCTION("round", calculate, ROUND),      FUNCTION("htons", calculate, SWAP16),
    FUNCTION("ntohs", calculate, SWAP16),     FUNCTION("htonl", calculate, SWAP32),
    FUNCTION("ntohl", calculate, SWAP32),     FUNCTION("eq", compare, EQUAL),
    FUNCTION("ne", compare, LESS | GREATER),  FUNCTION("lt", compare, LESS),
    FUNCTION("le", compare, LESS | EQUAL),    FUNCTION("gt", compare, GREATER),
    FUNCTION("ge", compare, GREATER | EQUAL), {0},
};
