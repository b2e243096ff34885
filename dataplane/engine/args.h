/* An element's arguments: declared in a table, and parsed into fields of its state. */
#pragma once

#include "engine/base.h"
#include "lang/text.h"
#include "lang/value.h"

struct arg;

struct arg_type {
    const char *name; /* as the manual shows it */
    size_t size;      /* of the field; zero if the type fits itself to the field */
    bool (*parse)(struct element *element, const struct arg *arg, const char *text, void *field, GError **error);
    void (*format)(const struct arg *arg, const void *field, GString *out);
    void (*release)(void *field);
};

enum arg_flags {
    KEYWORD = 0,
    POSITIONAL = 1,
    MANDATORY = 2,
    REQUIRED = POSITIONAL | MANDATORY,
    REPEATED = 4,  /* each use of the keyword is parsed; otherwise the last one wins, as in Click */
    READABLE = 8,  /* a read handler, named as the keyword in lower case */
    WRITABLE = 24, /* and a write handler */
    SECRET = 32,   /* kept out of error messages and the `config` handlers */
};

struct arg {
    const char *keyword;
    const struct arg_type *type;
    size_t offset, size;
    unsigned flags;
    const char *fallback; /* the default, as text; NULL leaves the field zero */
    const char *help;
    int64_t min;                /* for numbers */
    uint64_t max;               /* for numbers; zero means whatever fits */
    const char *const *choices; /* for arg_choice */
    unsigned width;             /* for arg_anno: the annotation's bytes */
};

/* ARG(strip, length, "LENGTH", arg_unsigned, REQUIRED, NULL, "Bytes to remove.", .max = 1000) */
#define ARG(state, field, name, kind, how, by_default, ...) \
    {.keyword = name,                                       \
     .type = &kind,                                         \
     .offset = offsetof(struct state, field),               \
     .size = sizeof(((struct state *)0)->field),            \
     .flags = how,                                          \
     .fallback = by_default,                                \
     .help = __VA_ARGS__}
#define ARGS(...) .args = LIST(struct arg, __VA_ARGS__)

/* The type of each one's field is in its comment. The engine frees what it allocates. */
extern const struct arg_type arg_bool;       /* bool */
extern const struct arg_type arg_unsigned;   /* any unsigned integer */
extern const struct arg_type arg_signed;     /* any signed integer */
extern const struct arg_type arg_real;       /* double */
extern const struct arg_type arg_duration;   /* uint64_t nanoseconds */
extern const struct arg_type arg_bandwidth;  /* uint64_t bytes a second */
extern const struct arg_type arg_choice;     /* any integer: the index in .choices, in any letter case */
extern const struct arg_type arg_anno;       /* any integer: an annotation's offset, by name or number */
extern const struct arg_type arg_text;       /* char *, as written */
extern const struct arg_type arg_string;     /* char *, unquoted */
extern const struct arg_type arg_bytes;      /* GString *, unquoted */
extern const struct arg_type arg_input_file; /* char *: in the working folder, or else beside the configuration */
extern const struct arg_type arg_element;    /* struct element *, which may not be configured until `link` */
extern const struct arg_type arg_ip;         /* uint32_t in network order */
extern const struct arg_type arg_ip_list;    /* GArray * of those */
extern const struct arg_type arg_ip_prefix;  /* struct ip_prefix */
extern const struct arg_type arg_ip6;        /* struct ip6_address */
extern const struct arg_type arg_ip6_prefix; /* struct ip6_prefix */
extern const struct arg_type arg_ether;      /* struct ether_address */
extern const struct arg_type arg_port;       /* uint16_t in host order */
extern const struct arg_type arg_protocol;   /* uint8_t */

/* Searches the value of an arg_ip_list, which is NULL if it was not given. */
INLINE bool ip_listed(const GArray *addresses, uint32_t address)
{
    for (unsigned i = 0; addresses && i < addresses->len; i++)
        if (g_array_index(addresses, uint32_t, i) == address)
            return true;
    return false;
}

bool arg_given(const struct element *element, const char *keyword);

/* The scope in which the element's addresses are looked up. */
struct scope element_scope(const struct element *element);
