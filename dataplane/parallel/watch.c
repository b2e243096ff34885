#include "parallel/watch.h"

#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "engine/internal.h"
#include "engine/json.h"
#include "flow/function.h"
#include "parallel/anatomy.h"

enum { PAGE = 4096, TRAP_FLAG = 1 << 8, FAULT_WAS_WRITE = 1 << 1 };
/* Whatever uses the network packet finds its way by these. The policy compiler assumes the same. */
enum { STRUCTURE = FIELD_IP_OTHER | FIELD_PROTOCOL | FIELD_LENGTH };

struct watch {
    struct branch *branch;
    struct profile seen;
    uint64_t packets;
    bool holds, stopped;
};

static thread_local struct trap {
    uint8_t *start, *end; /* of the protected pages */
    uint8_t *stepping;    /* the first fault of the instruction that is being let through */
    struct anatomy anatomy;
    unsigned read, written; /* a bit for each part */
} trap;

static struct sigaction former_fault, former_trap;

static uint8_t *page_of(uint8_t *address)
{
    return address - (uintptr_t)address % PAGE;
}

static void on_fault(int number, siginfo_t *info, void *context)
{
    uint8_t *address = info->si_addr;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    if (address < trap.start || address >= trap.end) {
        sigaction(SIGSEGV, &former_fault, NULL);
        return;
    }
    /* One instruction that faults again at the start of the next page spans the boundary. */
    bool spans = trap.stepping && address == page_of(address) && trap.stepping < address;
    /* Parsers load the first eight bytes at once, before they know the version and so whether a TTL is among them. */
    bool parses = spans && trap.stepping == trap.anatomy.network && address - trap.stepping < 8;
    uint8_t *first = spans ? trap.stepping : address;
    for (enum part part = 0; part < PARTS && !parses; part++) {
        struct span span = trap.anatomy.parts[part];
        if (span.length && span.bytes <= address && span.bytes + span.length > first)
            *(registers[REG_ERR] & FAULT_WAS_WRITE ? &trap.written : &trap.read) |= 1U << part;
    }
    trap.stepping = address;
    mprotect(page_of(address), PAGE, PROT_READ | PROT_WRITE);
    registers[REG_EFL] |= TRAP_FLAG;
}

static void on_step(int number, siginfo_t *info, void *context)
{
    if (!trap.stepping) {
        sigaction(SIGTRAP, &former_trap, NULL);
        raise(SIGTRAP);
        return;
    }
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
    trap.stepping = NULL;
    mprotect(trap.start, trap.end - trap.start, PROT_NONE);
}

struct watch *watch_new(struct branch *branch)
{
    static bool installed;
    if (!installed) {
        sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, &former_fault);
        sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_step, .sa_flags = SA_SIGINFO}, &former_trap);
    }
    installed = true;
    struct watch *watch = g_new0(struct watch, 1);
    watch->branch = branch;
    return watch;
}

uint8_t *watch_place(struct watch *watch, unsigned index, const struct version *slot)
{
    struct packet p = version_open(slot);
    struct anatomy anatomy;
    anatomy_parse(&anatomy, &p);
    const uint8_t *cut = anatomy.parts[watch->packets++ % PARTS].bytes ?: p.data;
    return watch->branch->buffers + (size_t)index * WATCH_STRIDE + WATCH_STRIDE / 2 - (cut - slot->buffer);
}

/* The fields that must be added to `known` to explain the parts. One that serves several fields needs any of them. */
static unsigned explain(unsigned parts, unsigned known)
{
    unsigned added = 0;
    for (int several = 0; several < 2; several++) {
        for (enum part part = 0; part < PARTS; part++) {
            unsigned fields = trap.anatomy.parts[part].fields;
            if (parts >> part & 1 && (__builtin_popcount(fields) > 1) == several && !(fields & (known | added)))
                added |= fields;
        }
    }
    return added;
}

static unsigned readable(const struct profile *profile)
{
    unsigned used = profile->reads | profile->writes;
    return used & ~(FIELD_ETHER | FIELD_LENGTH | FIELD_ANNOTATIONS) ? used | STRUCTURE : used;
}

/* A digest of the function's own bytes, to tell whether a packet left a trace in them. */
static uint32_t digest_state(const struct branch *branch)
{
    uint32_t digest = 0;
    for (unsigned i = 0; i < branch->members->len; i++) {
        const struct element *member = branch->members->pdata[i];
        g_autoptr(GBytes) shared = g_bytes_new_static(member->state, member->class->size);
        g_autoptr(GBytes) local = g_bytes_new_static(element_local(member), member->class->local_size);
        digest = (digest * 31 + g_bytes_hash(shared)) * 31 + g_bytes_hash(local);
    }
    return digest;
}

static bool has_flows(const struct branch *branch)
{
    for (unsigned i = 0; i < branch->members->len; i++) {
        const struct flow_function *function = flow_function_of(branch->members->pdata[i]);
        if (function && function->count)
            return true;
    }
    return false;
}

static bool annotations_differ(const struct annotations *a, const struct annotations *b)
{
    return a->dst_ip != b->dst_ip || a->tags != b->tags || a->kind != b->kind || a->noted != b->noted ||
           (a->noted && memcmp(&a->notes, &b->notes, sizeof a->notes) != 0);
}

/* What the packet showed beyond `known`. */
static struct profile news(const struct watch *watch, const struct profile *known, const struct view *view,
                           const struct version *slot)
{
    bool resized = view->back && (view->mbuf.data_off != slot->offset || view->mbuf.data_len != slot->length);
    bool trimmed = resized && view->mbuf.data_off == slot->offset && known->writes & FIELD_LENGTH;
    bool annotated = view->back && annotations_differ(&view->annotations, &slot->annotations);
    struct profile more = {
        .writes = explain(trap.written, known->writes) | (annotated ? FIELD_ANNOTATIONS & ~known->writes : 0),
        .drops = !known->drops && !view->back && view->mbuf.refcnt == 1,
        .resizes = !known->resizes && resized && !trimmed,
        .keeps = !known->keeps && has_flows(watch->branch),
    };
    more.reads = explain(trap.read, readable(known) | more.writes);
    return more;
}

static void stop_at(struct watch *watch, const struct profile *more)
{
    const struct branch *branch = watch->branch;
    unsigned fields = more->writes ?: more->reads;
    const char *deed = more->writes    ? "writes the field "
                       : more->reads   ? "reads the field "
                       : more->resizes ? "adds or removes bytes"
                       : more->drops   ? "drops a packet"
                       : more->keeps   ? "keeps state for a flow"
                                       : NULL;
    if (!deed || watch->stopped)
        return;
    watch->stopped = true;
    element_warn(branch->element->output[0].element,
                 "%s%s, which its profile does not declare (packet %" G_GUINT64_FORMAT ")", deed,
                 fields ? field_names[__builtin_ctz(fields)] : "", watch->packets);
    branch->element->router->exit_status = 1;
    branch->element->router->runcount = INT16_MIN;
}

/* A wide store faults once, at its first byte, but what it changed shows. */
static void note_changes(const struct view *view, const struct version *slot)
{
    for (enum part part = 0; part < PARTS && view->back; part++) {
        struct span span = trap.anatomy.parts[part];
        if (span.length &&
            memcmp(span.bytes, slot->buffer + (span.bytes - (uint8_t *)view->mbuf.buf_addr), span.length) != 0)
            trap.written |= 1U << part;
    }
}

void watch_push(struct watch *watch, struct view *view, const struct version *slot)
{
    struct branch *branch = watch->branch;
    struct rte_mbuf *mbuf = &view->mbuf;
    struct packet p = packet_open(mbuf);
    uint32_t state = digest_state(branch);
    trap = (struct trap){.start = page_of(mbuf->buf_addr), .end = page_of(p.data + p.length) + PAGE};
    anatomy_parse(&trap.anatomy, &p);
    bool anything_goes = branch->check == CHECK_STOP && branch->profile.writes == FIELD_ALL;
    if (!anything_goes)
        mprotect(trap.start, trap.end - trap.start, PROT_NONE);
    element_push(branch->element, 0, &mbuf, 1);
    mprotect(trap.start, trap.end - trap.start, PROT_READ | PROT_WRITE);
    trap.start = trap.end = NULL;
    note_changes(view, slot);

    struct profile *seen = &watch->seen, more = news(watch, seen, view, slot);
    seen->reads |= more.reads;
    seen->writes |= more.writes;
    seen->drops |= more.drops;
    seen->resizes |= more.resizes;
    seen->keeps |= more.keeps || digest_state(branch) != state;
    watch->holds |= !view->back && view->mbuf.refcnt != 1;
    if (branch->check == CHECK_STOP) {
        more = news(watch, &branch->profile, view, slot);
        stop_at(watch, &more);
    }
}

bool watch_report(const struct watch *watch, struct call *call)
{
    struct profile seen = watch->seen;
    seen.declared = true;
    json_t *report = describe_profile(&seen, watch->holds);
    json_object_set_new(report, "packets", json_integer((json_int_t)watch->packets));
    return reply_json(call, report);
}
