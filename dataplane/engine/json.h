#pragma once

#include <jansson.h>
#include <stdlib.h>

#include "engine/handler.h"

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
