#include "parallel/process.h"

#include <rte_lcore.h>
#include <rte_mbuf.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "engine/handover.h"
#include "engine/internal.h"

#define PATIENCE (5 * SECOND)
enum { TEXT_MAX = 256 << 20, HANDLER_NAME_MAX = 128, SPINS_BEFORE_YIELD = 4096, NAP_MICROSECONDS = 50 };

enum request { NOTHING, READ_HANDLER, WRITE_HANDLER, QUIT };

/* The parent fills it in and sets `request`. The child answers in place, and clears that. */
struct mailbox {
    _Atomic enum request request;
    unsigned element;
    bool ok;
    size_t length;
    char handler[HANDLER_NAME_MAX];
    char text[TEXT_MAX];
};

struct process {
    struct branch *branch;
    struct mailbox *mailbox;
    pid_t pid;
    struct rte_mempool *pool; /* for packets that outgrow their copy */
    uint64_t next_look, drained;
    bool given_up;
};

static void answer(struct router *router, struct mailbox *mailbox)
{
    struct element *element = router->elements[mailbox->element];
    struct handler_target target = {element, element_handler(element, mailbox->handler)};
    g_autoptr(GString) out = g_string_new(NULL);
    g_autoptr(GError) error = NULL;
    mailbox->ok = mailbox->request == READ_HANDLER ? handler_read(target, mailbox->text, out, &error)
                                                   : handler_write(target, mailbox->text, &error);
    if (mailbox->ok && out->len >= TEXT_MAX)
        mailbox->ok = fail(&error, "the answer is longer than %d bytes", TEXT_MAX);
    if (!mailbox->ok)
        g_string_assign(out, error->message);
    memcpy(mailbox->text, out->str, (mailbox->length = out->len) + 1);
    mailbox->request = NOTHING;
}

[[noreturn]] static void quit(const struct branch *branch)
{
    for (unsigned i = 0; i < branch->members->len; i++) {
        struct element *member = branch->members->pdata[i];
        if (member->class->finish)
            member->class->finish(member);
    }
    fflush(NULL);
    _exit(branch->element->router->exit_status || files_failed);
}

static void become_child(const struct branch *branch, pid_t parent)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(1);
    /* The parent's cache in each pool is in shared memory, and is not ours. */
    RTE_PER_LCORE(_lcore_id) = LCORE_ID_ANY;
    if (options.pin) {
        cpu_set_t cpu = {0};
        CPU_SET(options.cpus[branch->thread], &cpu);
        sched_setaffinity(0, sizeof cpu, &cpu);
    }
}

/* The thread's agenda also has the timers of other elements, and of a configuration that is being replaced. */
static bool fire_timers(const GPtrArray *timers)
{
    uint64_t now = time_now();
    bool fired = false;
    for (unsigned i = 0; i < timers->len; i++) {
        struct timer *timer = timers->pdata[i];
        if (timer->pending && timer->due <= now) {
            timer_cancel(timer);
            timer->fire(timer);
            fired = true;
        }
    }
    return fired;
}

[[noreturn]] static void serve(struct branch *branch, struct mailbox *mailbox, const GPtrArray *tasks)
{
    const GPtrArray *all = branch->element->router->timers;
    GPtrArray *timers = g_ptr_array_new();
    for (unsigned i = 0; i < all->len; i++)
        if (g_ptr_array_find(branch->members, ((struct timer *)all->pdata[i])->element, NULL))
            g_ptr_array_add(timers, all->pdata[i]);

    for (unsigned idle = 0;;) {
        bool worked = fire_timers(timers);
        worked |= branch_step(branch);
        for (unsigned i = 0; i < tasks->len; i++) {
            struct task *task = tasks->pdata[i];
            worked |= task->active && task->run(task);
        }
        enum request request = mailbox->request;
        if (request == QUIT)
            quit(branch);
        if (request)
            answer(branch->element->router, mailbox);
        idle = worked ? 0 : idle + 1;
        if (idle > SPINS_BEFORE_YIELD)
            sched_yield();
    }
}

static bool is_dead(struct process *process)
{
    struct branch *branch = process->branch;
    int status;
    if (branch->dead || waitpid(process->pid, &status, WNOHANG) != process->pid)
        return branch->dead;
    if (WIFSIGNALED(status))
        element_warn(branch->element, "the function's process has died: %s", g_strsignal(WTERMSIG(status)));
    else if (process->mailbox->request != QUIT)
        element_warn(branch->element, "the function's process has ended with status %d", WEXITSTATUS(status));
    else if (WEXITSTATUS(status))
        files_failed = true;
    branch->dead = true;
    return true;
}

/* Sleeps a little, and returns whether it is still worth waiting. */
static bool linger(struct process *process, uint64_t since, uint64_t patience)
{
    g_usleep(NAP_MICROSECONDS);
    return !is_dead(process) && time_now() - since < patience;
}

static bool ask(struct call *call, enum request request)
{
    struct process *process = (struct process *)call->handler->which;
    struct mailbox *mailbox = process->mailbox;
    if (!is_dead(process) && !mailbox->request) {
        mailbox->element = call->element->index;
        g_strlcpy(mailbox->handler, call->handler->name, sizeof mailbox->handler);
        g_strlcpy(mailbox->text, call->text, sizeof mailbox->text);
        mailbox->request = request;
        for (uint64_t since = time_now(); mailbox->request && linger(process, since, PATIENCE);)
            ;
    }
    if (process->branch->dead || mailbox->request)
        return fail(call->error, "its process %s", process->branch->dead ? "has died" : "does not answer");
    if (!mailbox->ok)
        return fail(call->error, "%s", mailbox->text);
    if (request == READ_HANDLER)
        g_string_append_len(call->out, mailbox->text, (gssize)mailbox->length);
    return true;
}

static bool read_remotely(struct call *call)
{
    return ask(call, READ_HANDLER);
}

static bool write_remotely(struct call *call)
{
    return ask(call, WRITE_HANDLER);
}

static void forward_handlers(struct process *process, struct element *element)
{
    g_autofree const char **listed = element_handler_names(element);
    g_auto(GStrv) names = g_strdupv((char **)listed);
    for (char **name = names; *name; name++) {
        struct handler proxy = *element_handler(element, *name);
        proxy.name = *name;
        proxy.read = proxy.read ? read_remotely : NULL;
        proxy.write = proxy.write ? write_remotely : NULL;
        proxy.which = (size_t)process;
        element_add_handler(element, &proxy);
    }
}

static void note_pool(struct rte_mempool *pool, void *pools)
{
    struct rte_mempool **place = pools;
    for (unsigned i = 0; i < SHARED_POOLS_MAX; i++) {
        if (!place[i]) {
            place[i] = pool;
            return;
        }
    }
}

struct process *process_start(struct branch *branch, GError **error)
{
    struct router *router = branch->element->router;
    struct mailbox *mailbox = stage_map(router, sizeof *mailbox);
    /* DPDK's memory is shared across a fork, but what it maps later is not. */
    if (!branch->stage->shared_pools[0])
        rte_mempool_walk(note_pool, branch->stage->shared_pools);
    g_autoptr(GPtrArray) tasks = g_ptr_array_new();
    for (unsigned i = 0; i < router->tasks->len; i++)
        if (g_ptr_array_find(branch->members, ((struct task *)router->tasks->pdata[i])->element, NULL))
            g_ptr_array_add(tasks, router->tasks->pdata[i]);

    struct rte_mempool *pool =
        pool_new(branch->stage->window + BATCH_MAX, RTE_MBUF_DEFAULT_BUF_SIZE, 0, SOCKET_ID_ANY, false);
    if (!pool) {
        fail(error, "no memory for a process's buffers; raise --memory, or add hugepages");
        return NULL;
    }
    fflush(NULL);
    pid_t parent = getpid(), pid = fork();
    if (pid < 0) {
        fail(error, "cannot start a process: %s", g_strerror(errno));
        rte_mempool_free(pool);
        return NULL;
    }
    if (!pid) {
        become_child(branch, parent);
        buffers_confine(pool);
        serve(branch, mailbox, tasks);
    }
    struct process *process = g_new(struct process, 1);
    *process = (struct process){branch, mailbox, pid, pool};
    for (unsigned i = 0; i < tasks->len; i++)
        ((struct task *)tasks->pdata[i])->active = false;
    for (unsigned i = 0; i < branch->members->len; i++)
        forward_handlers(process, branch->members->pdata[i]);
    return process;
}

bool process_attend(struct process *process)
{
    const struct branch *branch = process->branch;
    if (time_recent() >= process->next_look) {
        process->next_look = time_recent() + MILLISECOND;
        is_dead(process);
    }
    bool draining = scheduler_is_draining();
    process->given_up &= draining;
    if (likely(!draining) || process->given_up)
        return false;
    /* A configuration that is to replace this one has packets waiting. */
    uint64_t patience = branch->element->router->runcount > 0 ? branch->stage->timeout : PATIENCE;
    uint64_t since = time_now(), head = branch_limit(branch), before = process->drained;
    while ((process->drained = cursor_read(branch->done)) != head && !process->given_up)
        process->given_up = !linger(process, since, patience);
    /* What it finished unwatched is news to the merger too. */
    return process->drained != before || process->given_up;
}

int process_id(const struct process *process)
{
    return process->pid;
}

void process_end(struct process *process)
{
    bool stalled = process->mailbox->request;
    process->mailbox->request = QUIT;
    for (uint64_t since = time_now(); !stalled && linger(process, since, PATIENCE);)
        ;
    if (!is_dead(process)) {
        element_warn(process->branch->element, "the function's process does not answer, and is killed");
        kill(process->pid, SIGKILL);
        waitpid(process->pid, NULL, 0);
    }
    rte_mempool_free(process->pool);
    g_free(process);
}
