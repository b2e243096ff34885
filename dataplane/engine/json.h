#pragma once

#include <jansson.h>
#include <stdlib.h>

#include "engine/handler.h"
#include "engine/profile.h"

/* `delays` says whether the element can hold packets back. */
json_t *describe_profile(const struct profile *profile, bool delays);

/* Answers with the value, and takes it. */
static inline bool reply_json(struct call *call, json_t *value)
{
    char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
    json_decref(value);
    if (!text)
        return fail(call->error, "the answer is not valid JSON");
    g_string_append(call->out, text);
    free(text);
    return true;
}
