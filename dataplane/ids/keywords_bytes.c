/* Options that read numbers from the payload, or ask how long it is. */
#include "ids/keywords.h"

enum { MAX_OFFSET = 65535, MAX_DIGITS = 10, MAX_BINARY = 4 };

enum modifier {
    RELATIVE,
    BIG,
    LITTLE,
    STRING,
    HEX,
    DEC,
    OCT,
    BITMASK,
    MULTIPLIER, /* byte_test takes none from here on */
    ALIGN,
    POST_OFFSET, /* nor byte_extract from here on */
    FROM_BEGINNING,
    FROM_END,
};

static bool read_modifier(struct rule_reader *reader, char *text, struct check *check)
{
    const char *argument = cut_word(text);
    int modifier = read_choice(reader, text,
                               CHOICES("relative", "big", "little", "string", "hex", "dec", "oct", "bitmask",
                                       "multiplier", "align", "post_offset", "from_beginning", "from_end"));
    if ((check->kind == CHECK_TEST && modifier >= MULTIPLIER) || (check->kind != CHECK_JUMP && modifier >= POST_OFFSET))
        return fail(reader->error, "'%s' does not apply here", text);
    int64_t align = 4;
    switch (modifier) {
    case RELATIVE:
        check->relative = true;
        break;
    case BIG:
    case LITTLE:
        check->little_endian = modifier == LITTLE;
        break;
    case STRING:
        check->base = check->base ? check->base : 10;
        break;
    case HEX:
    case DEC:
    case OCT:
        check->base = modifier == HEX ? 16 : modifier == DEC ? 10 : 8;
        break;
    case BITMASK:
        return read_integer(reader, argument, 1, UINT32_MAX, &check->bitmask);
    case MULTIPLIER:
        return read_integer(reader, argument, 1, MAX_OFFSET, &check->multiplier);
    case ALIGN:
        if (*argument && !read_integer(reader, argument, 2, 4, &align))
            return false;
        check->align = align;
        return true;
    case POST_OFFSET:
        return read_integer(reader, argument, -MAX_OFFSET, MAX_OFFSET, &check->post_offset);
    case FROM_BEGINNING:
        check->from_beginning = true;
        break;
    case FROM_END:
        check->from_end = true;
        break;
    default:
        return false;
    }
    return !*argument || fail(reader->error, "expected a ',' before '%s'", argument);
}

static bool read_comparison(struct rule_reader *reader, char *text, struct check *check)
{
    check->negated = take_negation(&text);
    int choice =
        read_choice(reader, !*text && check->negated ? "=" : text, CHOICES("<", "<=", "=", ">=", ">", "&", "^"));
    check->comparison = choice;
    return choice >= 0;
}

static bool read_byte_option(struct rule_reader *reader, char *value, int kind)
{
    struct check *check = add_check(reader, kind);
    g_auto(GStrv) parts = split_trimmed(value, ",");
    unsigned required = kind == CHECK_TEST ? 4 : kind == CHECK_EXTRACT ? 3 : 2;
    if (g_strv_length(parts) < required)
        return fail(reader->error, "expected at least %u values", required);
    for (char **part = parts + required; *part; part++)
        if (!read_modifier(reader, *part, check))
            return false;
    int64_t width;
    if (!read_integer(reader, parts[0], kind != CHECK_JUMP, check->base ? MAX_DIGITS : MAX_BINARY, &width) ||
        !read_operand(reader, parts[kind == CHECK_TEST ? 3 : 1], -MAX_OFFSET, MAX_OFFSET, &check->offset))
        return false;
    check->width = width;
    if (kind == CHECK_EXTRACT)
        check->name = g_strdup(parts[2]);
    return kind != CHECK_TEST ||
           (read_comparison(reader, parts[1], check) && read_operand(reader, parts[2], 0, UINT32_MAX, &check->value));
}

static bool read_isdataat(struct rule_reader *reader, char *value, int variant)
{
    struct check *check = add_check(reader, CHECK_DATA_AT);
    check->negated = take_negation(&value);
    g_auto(GStrv) parts = split_trimmed(value, ",");
    if (!read_operand(reader, *parts ? *parts : "", 0, MAX_OFFSET, &check->offset))
        return false;
    for (char **part = parts + 1; *part; part++) {
        int raw = read_choice(reader, *part, CHOICES("relative", "rawbytes"));
        if (raw < 0)
            return false;
        *(raw ? &check->names_buffer : &check->relative) = true;
        check->buffer = raw ? BUFFER_PAYLOAD : check->buffer;
    }
    return true;
}

const struct keyword byte_keywords[] = {
    {"byte_test", read_byte_option, CHECK_TEST},
    {"byte_jump", read_byte_option, CHECK_JUMP},
    {"byte_extract", read_byte_option, CHECK_EXTRACT},
    {"isdataat", read_isdataat},
    {NULL},
};
