/* The element NFPRuntime: its arguments, and its place in a graph. */
#include "parallel/process.h"
#include "parallel/watch.h"

static bool is_alone(const struct branch *self)
{
    return !self->stage->slots;
}

static void push(struct element *element, unsigned port, struct rte_mbuf **mbufs, unsigned count)
{
    struct branch *self = element->state;
    if (self->leader)
        branch_take_back(self->leader, mbufs, count);
    else
        stage_admit(self->stage, mbufs, count);
}

/* A function that has a stage to itself gets the packets themselves, and sends them on itself. Unlike a Pipeliner,
 * it takes no more than the next stage has room for, so a graph can come back to a thread without a deadlock. */
static bool run_alone(struct task *task)
{
    const struct branch *self = task->element->state;
    struct stage *stage = self->stage;
    uint64_t tail = cursor_read(stage->merged), waiting = cursor_read(stage->head) - tail;
    unsigned count = waiting ? stage_credit(stage, MIN(waiting, self->burst)) : 0;
    if (!count)
        return false;
    struct rte_mbuf *mbufs[BATCH_MAX];
    for (unsigned i = 0; i < count; i++) {
        mbufs[i] = stage->mbufs[(tail + i) & (stage->window - 1)];
        __builtin_prefetch(mbufs[i], 1);
        __builtin_prefetch(annotations_of(mbufs[i]), 1);
    }
    for (unsigned i = 0; i < count; i++)
        __builtin_prefetch((char *)mbufs[i]->buf_addr + mbufs[i]->data_off);
    cursor_move(stage->merged, tail + count);
    task->active = false;
    element_push(task->element, 0, mbufs, count);
    return task->active = true;
}

static bool run_branch(struct task *task)
{
    struct branch *self = task->element->state;
    return self->separate ? process_attend(self->process) : !self->dead && branch_step(self);
}

static bool configure(struct element *element, GError **error)
{
    struct branch *self = element->state;
    if (self->separate && (self->check || options.simtime))
        return fail(error, "a PROCESS cannot be checked, or run in simulated time");
    if (self->check && self->copy != COPY_WHOLE)
        return fail(error, "CHECK needs COPY whole");
    self->element = element;
    self->task = task_new(element, run_alone, self->separate ? 0 : (int)self->thread);
    stage_help_with(self->task);
    return true;
}

static void add_profile(struct profile *sum, const struct profile *profile)
{
    static const struct profile everything = {true, FIELD_ALL, FIELD_ALL, true, true, true};
    profile = profile->declared ? profile : &everything;
    sum->reads |= profile->reads;
    sum->writes |= profile->writes;
    sum->drops |= profile->drops;
    sum->resizes |= profile->resizes;
    sum->keeps |= profile->keeps;
}

/* A view must not get to a device, a queue or another thread. */
static bool check_member(const struct element *member, const struct element *merge, unsigned input, GError **error)
{
    bool leaks = !member->outputs && member->class != class_find("Discard");
    for (unsigned port = 0; port < member->outputs; port++) {
        const struct link *link = &member->output[port];
        leaks |= link->pull || (link->element == merge && link->port != input);
    }
    return !leaks ||
           fail(error, "packets of %s must be pushed to input %u of %s, or dropped", member->name, input, merge->name);
}

static bool check_copy(const struct branch *self, GError **error)
{
    const struct profile *profile = &self->profile;
    const char *name = self->element->name;
    if (self->copy == COPY_HEADER && (profile->reads | profile->writes) & FIELD_PAYLOAD)
        return fail(error, "the function after %s uses the payload, so COPY header is not enough", name);
    bool changes_bytes = profile->writes & ~FIELD_ANNOTATIONS;
    if (self->copy == COPY_NONE && (profile->resizes || (changes_bytes && self->separate)))
        return fail(error, "the function after %s changes packets, so it needs a COPY", name);
    return true;
}

/* Finds the function's elements, and the merger or the follower that they lead to. */
static bool find_members(struct branch *self, const struct element *merge, struct element **end, GError **error)
{
    g_autoptr(GPtrArray) ends = g_ptr_array_new();
    self->members = stage_follow(self->element, ends);
    *end = ends->len == 1 ? ends->pdata[0] : NULL;
    self->leads = *end && (*end)->class == self->element->class;
    if (!self->leads && (!*end || (*end)->class != class_find("NFPMerge") || (merge && merge != *end)))
        return fail(error, "the function after %s must lead to the stage's one NFPMerge", self->element->name);
    unsigned input = self->leads ? 0 : self->stage->exit_count;
    if (!check_member(self->element, *end, input, error))
        return false;
    for (unsigned i = 0; i < self->members->len; i++) {
        const struct element *member = self->members->pdata[i];
        if (!check_member(member, *end, input, error))
            return false;
        add_profile(&self->profile, &member->class->profile);
    }
    return true;
}

bool branch_join(struct branch *self, struct stage *stage, struct element **merge, GError **error)
{
    struct element *element = self->element;
    struct router *router = element->router;
    if (self->stage || (!self->leader && element->input[0].element != stage->entry))
        return fail(error, "%s must get its packets from one output of one NFPSplit", element->name);
    if (stage->branch_count == BRANCHES_MAX)
        return fail(error, "a stage can have at most %d functions", BRANCHES_MAX);
    self->stage = stage;
    if (self->leader) {
        self->copy = self->leader->copy;
        self->profile = self->leader->profile;
    }
    struct element *end;
    if (!find_members(self, *merge, &end, error) || !check_copy(self, error))
        return false;
    if ((self->leads || self->leader) && (self->check || self->overruled))
        return fail(error, "%s shares its branch, so it cannot have CHECK or OVERRULED", element->name);

    stage->branches[stage->branch_count++] = self;
    stage->separate |= self->separate;
    self->writes = self->profile.writes || self->profile.resizes || self->check || (self->leads && self->copy);
    self->task->run = run_branch;
    stage_adopt_tasks(router, self->members, self->task->thread, true);
    self->done = stage_map(router, sizeof *self->done);
    self->nil = stage_map(router, stage->window * sizeof *self->nil);
    self->versions = stage_map(router, stage->window * sizeof *self->versions);
    if (self->leader)
        self->buffers = self->leader->buffers;
    else if (self->copy)
        self->buffers = stage_map(router, (size_t)stage->window * (self->check ? WATCH_STRIDE : BUFFER_STRIDE));
    self->views = g_aligned_alloc0(stage->window, sizeof *self->views, _Alignof(struct view));
    if (self->leads) {
        ((struct branch *)end->state)->leader = self;
        return branch_join(end->state, stage, merge, error);
    }
    stage->exits[stage->exit_count++] = self;
    *merge = end;
    return true;
}

static bool link_up(struct element *element, GError **error)
{
    struct branch *self = element->state;
    if (self->stage)
        return true;
    if (self->separate || self->check || self->overruled)
        return fail(error, "PROCESS, CHECK and OVERRULED need an NFPSplit before it");
    self->stage = stage_new(element, self->window, self->timeout);
    g_autoptr(GPtrArray) ends = g_ptr_array_new();
    self->members = stage_follow(element, ends);
    stage_adopt_tasks(element->router, self->members, self->task->thread, false);
    return true;
}

static bool start(struct element *element, GError **error)
{
    struct branch *self = element->state;
    /* Otherwise each of the first packets would wait for a page fault. */
    for (unsigned i = 0; self->buffers && !self->check && i < self->stage->window; i++)
        self->buffers[(size_t)i * BUFFER_STRIDE + PACKET_HEADROOM] = 0;
    if (is_alone(self))
        stage_find_next(self->stage, element);
    if (self->check)
        self->watch = watch_new(self);
    else if (!is_alone(self) && !self->separate)
        self->leash = leash_new(element, self->members, self->patience);
    return !self->separate || (self->process = process_start(self, error));
}

static uint64_t held(const struct element *element)
{
    const struct branch *self = element->state;
    return is_alone(self) ? stage_held(self->stage) : 0;
}

static void finish(struct element *element)
{
    struct branch *self = element->state;
    g_clear_pointer(&self->process, process_end);
    if (is_alone(self))
        stage_finish(self->stage);
}

static void cleanup(struct element *element)
{
    struct branch *self = element->state;
    g_clear_pointer(&self->members, g_ptr_array_unref);
    g_aligned_free(self->views);
    g_free(self->watch);
}

static bool read_pid(struct call *call)
{
    const struct branch *self = call->state;
    return reply(call, "%d", self->process ? process_id(self->process) : 0);
}

static bool read_observed(struct call *call)
{
    const struct branch *self = call->state;
    return self->watch ? watch_report(self->watch, call) : fail(call->error, "CHECK is off");
}

static bool read_copied(struct call *call)
{
    const struct branch *self = call->state;
    return reply(call, "%" G_GUINT64_FORMAT, is_alone(self) ? 0 : self->done->copied_bytes);
}

ELEMENT(branch, "NFPRuntime",
    .help = "Runs the function after it on a thread or in a process of its own. After an NFPSplit, it lends the function "
            "each packet or a copy, and tells the merger the outcome. A further one on the way to the merger takes "
            "over that version, whatever its own COPY. Elsewhere it passes the packets themselves, as a step of a "
            "pipeline.",
    .processing = "h/h", .sharing = PARALLEL, .phase = STAGE_PHASE, .polls = true, .hands_over = true,
    ARGS(ARG(branch, thread, "THREAD", arg_unsigned, REQUIRED, NULL,
             "The function's thread. A process takes the CPU that this thread would have.", .max = THREADS_MAX - 1),
         ARG(branch, copy, "COPY", arg_choice, KEYWORD, "whole",
             "What is copied for the function. With `none`, no sibling may use or copy a field that it writes.",
             .choices = NAMES("none", "header", "whole")),
         ARG(branch, overruled, "OVERRULED", arg_bool, KEYWORD, "false", "If true, the function's drops do not count."),
         ARG(branch, separate, "PROCESS", arg_bool, KEYWORD, "false", "Run the function in a child process."),
         ARG(branch, check, "CHECK", arg_choice, KEYWORD, "off",
             "Trap the function's accesses to packets, slowly. `stop` ends the run at one that its profile lacks.",
             .choices = NAMES("off", "stop", "observe")),
         ARG(branch, burst, "BURST", arg_unsigned, KEYWORD, "32", "Most packets to take at once.", .min = 1,
             .max = BATCH_MAX),
         PATIENCE_ARG(branch), STAGE_ARGS(branch)),
    HANDLERS(READ("copied_bytes", read_copied, "Bytes copied for the function."),
             READ("pid", read_pid, "The function's process, or 0."),
             READ("observed", read_observed, "Under CHECK, the profile that the function has shown, as JSON.")),
    REASONS(STAGE_REASONS, "made by a function in a parallel stage"),
    .configure = configure, .link = link_up, .start = start, .push = push, .held = held, .finish = finish,
    .cleanup = cleanup);
