/* The handlers that switches and runtimes share. */
#include <inttypes.h>

#include "actor/member.h"

static char *label_of(unsigned slot)
{
    return g_strdup_printf("%s/%u", slot < ACTOR_RUNTIMES ? "runtime" : "switch", slot % ACTOR_RUNTIMES);
}

static char *word_of(const struct member *self)
{
    struct actor_name name = self->node->settings.name;
    g_autofree char *label = label_of(name.slot);
    return g_strdup_printf("%s/%u/%016" PRIx64, label, self->parts, name.incarnation);
}

bool member_read_name(struct call *call)
{
    g_autofree char *word = word_of(call->state);
    return reply(call, "%s", word);
}

struct reading {
    struct actor_cluster cluster;
    uint64_t parts, draining;
};

static bool read_word(struct reading *reading, const char *word, GError **error)
{
    g_auto(GStrv) fields = g_strsplit(word, "/", 0);
    unsigned count = g_strv_length(fields);
    bool is_switch = g_str_equal(fields[0], "switch"), is_runtime = g_str_equal(fields[0], "runtime");
    uint64_t id, parts, incarnation;
    if (count == 2 && g_str_equal(fields[0], "drain")) {
        if (!parse_unsigned(fields[1], ACTOR_RUNTIMES - 1, &id, error))
            return false;
        reading->draining |= ACTOR_BIT(id);
        return true;
    }
    if (count != 4 || !(is_switch || is_runtime) ||
        !parse_unsigned(fields[1], (is_switch ? ACTOR_SWITCHES : ACTOR_RUNTIMES) - 1, &id, NULL) ||
        !parse_unsigned(fields[2], ACTOR_RUNTIMES, &parts, NULL) ||
        !g_ascii_string_to_unsigned(fields[3], 16, 1, UINT64_MAX, &incarnation, NULL))
        return fail(error, "'%s' is not what a member's `member` handler gives", word);
    unsigned slot = id + (is_switch ? ACTOR_RUNTIMES : 0);
    if (reading->cluster.incarnations[slot])
        return fail(error, "two members are %s %" PRIu64, fields[0], id);
    reading->cluster.incarnations[slot] = incarnation;
    if (is_switch)
        return true;
    if (reading->parts && reading->parts != parts)
        return fail(error, "the runtimes differ in RUNTIMES, so their shares of ports would overlap");
    reading->parts = parts;
    reading->cluster.accepting |= ACTOR_BIT(slot);
    return true;
}

bool member_write_cluster(struct call *call)
{
    struct member *self = call->state;
    g_auto(GStrv) words = g_strsplit_set(call->text, " \t\r\n", 0);
    struct reading reading = {0};
    if (!words[0] || !parse_unsigned(words[0], UINT32_MAX, &reading.cluster.epoch, NULL))
        return fail(call->error, "expected an epoch, and then the members");
    for (char **word = words + 1; *word; word++)
        if (**word && !read_word(&reading, *word, call->error))
            return false;
    reading.cluster.accepting &= ~reading.draining;
    if (!actor_configure(self->node, &reading.cluster, time_now(), call->error))
        return false;
    for (unsigned slot = 0; slot < ACTOR_SLOTS; slot++)
        if (slot != self->seal.own && !seal_admit(&self->seal, actor_name_of(self->node, slot), call->error))
            return false;
    return true;
}

bool member_reply_workload(struct call *call, json_t *figures)
{
    const struct member *self = call->state;
    const struct actor_node *node = self->node;
    json_t *silences = json_object();
    uint64_t resent = 0, backlog = 0, now = time_now();
    ACTOR_EACH (slot, node->peers) {
        g_autofree char *label = label_of(slot);
        json_object_set_new(silences, label, json_real((double)(now - MIN(now, node->peer[slot].heard)) / MILLISECOND));
        backlog += lane_backlog(&node->peer[slot].lanes[ACTOR_MAIN]);
        resent += node->peer[slot].lanes[ACTOR_MAIN].resent + node->peer[slot].lanes[ACTOR_LOG].resent;
    }
    g_autofree char *word = word_of(self);
    json_object_update_new(figures,
                           json_pack("{ss sI sb sf sf so sI sI sI}", "member", word, "epoch", node->cluster.epoch,
                                     "expelled", node->expelled, "time_s", (double)now / SECOND, "busy_s",
                                     (double)self->busy_cycles / (double)cycles_per_second(), "silence_ms", silences,
                                     "resends", resent, "backlog", backlog, "no_mbuf", self->unbuffered));
    if (!*call->text)
        return reply_json(call, figures);
    json_t *one = json_incref(json_object_get(figures, call->text));
    json_decref(figures);
    return one ? reply_json(call, one) : fail(call->error, "the workload has no '%s'", call->text);
}
