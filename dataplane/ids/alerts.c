#include "ids/alerts.h"

#include <errno.h>

#include "ids/key_json.h"

bool alerts_open(struct alerts *alerts, const struct ruleset *rules, const char *path, GError **error)
{
    alerts->rules = rules;
    if (path && !(alerts->log = g_str_equal(path, "-") ? stdout : fopen(path, "ae")))
        return fail(error, "%s: %s", path, g_strerror(errno));
    return true;
}

bool alerts_close(struct alerts *alerts)
{
    FILE *log = g_steal_pointer(&alerts->log);
    if (!log)
        return true;
    bool written = fflush(log) == 0 && !ferror(log);
    return (log == stdout || fclose(log) == 0) && written;
}

void alerts_add(void *listener, unsigned number, const struct datagram *datagram, bool dropped, uint64_t now)
{
    struct alerts *alerts = listener;
    alerts->counts[number]++;
    if (!alerts->log)
        return;
    const struct rule *rule = ruleset_rule(alerts->rules, number);
    json_t *line = json_pack("{sI sI sI ss? ss? sI ss}", "time_ns", (json_int_t)now, "sid", (json_int_t)rule->sid,
                             "rev", (json_int_t)rule->rev, "msg", rule->message, "classtype", rule->classtype,
                             "priority", (json_int_t)rule->priority, "action", dropped ? "drop" : "alert");
    json_object_update_new(line, json_of_key(datagram->key));
    flockfile(alerts->log);
    json_dumpf(line, alerts->log, 0);
    fputc('\n', alerts->log);
    funlockfile(alerts->log);
    json_decref(line);
}
