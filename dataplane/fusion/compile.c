/* Compiles generated C for this CPU, through a cache that only its owner can reach. */
#include <dlfcn.h>
#include <errno.h>
#include <gio/gio.h>
#include <glib/gstdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "build_info.h"
#include "engine/internal.h"
#include "fusion/fusion.h"

enum { CACHE_DAYS = 30, MESSAGE_MAX = 2000 };

#ifdef __SANITIZE_ADDRESS__
#define OPTIMIZATION "-O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all"
#else
#define OPTIMIZATION "-O3"
#endif

const char weir_version[] = WEIR_VERSION;

static char *installed_sources(void)
{
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    return g_canonicalize_filename("../../share/weir/dataplane", program);
}

/* A plug-in's source counts only if it has not changed since the plug-in was built. */
static bool is_current(const struct element_class *class)
{
    Dl_info library;
    GStatBuf source, built;
    return g_path_is_absolute(class->source) && !strpbrk(class->source, "\"\n") && dladdr(class, &library) &&
           g_stat(class->source, &source) == 0 && g_stat(library.dli_fname, &built) == 0 &&
           source.st_mtime <= built.st_mtime;
}

char *kernel_source(const struct element_class *class)
{
    Dl_info ours, its;
    if (dladdr(weir_version, &ours) && dladdr(class, &its) && ours.dli_fbase == its.dli_fbase)
        return g_strdup(class_source(class));
    return is_current(class) ? g_strdup(class->source) : NULL;
}

/* Feeds `source` to the compiler, and returns what it printed. */
static char *run_compiler(const char *source, const char *const *flags, const char *const *action, GError **error)
{
    g_auto(GStrv) common = NULL;
    g_shell_parse_argv(OPTIMIZATION " -march=native -std=gnu23 -w -fPIC -fno-plt -fvisibility=hidden "
                                    "-fno-strict-aliasing -D_GNU_SOURCE -DALLOW_EXPERIMENTAL_API " WEIR_INCLUDE_FLAGS,
                       NULL, &common, NULL);
    g_autofree char *sources = installed_sources();
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, g_getenv("WEIR_CC") ?: "cc", "-I", sources, NULL);
    g_strv_builder_addv(builder, (const char **)common);
    g_strv_builder_addv(builder, (const char **)(flags ? flags : (const char *[]){NULL}));
    g_strv_builder_addv(builder, (const char **)action);
    g_strv_builder_add_many(builder, "-x", "c", "-", NULL);
    g_auto(GStrv) command = g_strv_builder_end(builder);

    g_autoptr(GSubprocessLauncher) launcher =
        g_subprocess_launcher_new(G_SUBPROCESS_FLAGS_STDOUT_PIPE | G_SUBPROCESS_FLAGS_STDERR_PIPE);
    /* Not a pipe, which breaks if the compiler refuses its options before it reads. */
    int input = memfd_create("source", MFD_CLOEXEC);
    g_subprocess_launcher_take_stdin_fd(launcher, input);
    if (pwrite(input, source, strlen(source), 0) != (ssize_t)strlen(source)) {
        fail(error, "cannot hold the source: %s", g_strerror(errno));
        return NULL;
    }
    /* A library that was preloaded to feed the ports has no business in the compiler. */
    g_subprocess_launcher_unsetenv(launcher, "LD_PRELOAD");
    g_autoptr(GSubprocess) compiler = g_subprocess_launcher_spawnv(launcher, (const char *const *)command, error);
    g_autofree char *output = NULL, *messages = NULL;
    if (!compiler || !g_subprocess_communicate_utf8(compiler, NULL, NULL, &output, &messages, error))
        return NULL;
    if (g_subprocess_get_successful(compiler))
        return g_steal_pointer(&output);
    fail(error, "%s failed: %.*s", command[0], MESSAGE_MAX, messages);
    return NULL;
}

/* NULL if there is none that is ours alone, since what is in it gets loaded as code. */
static char *private_cache(void)
{
    g_autofree char *folder = g_build_filename(g_get_user_cache_dir(), "weir", "fused", NULL);
    GStatBuf status;
    bool ours = g_mkdir_with_parents(folder, 0700) == 0 && g_lstat(folder, &status) == 0 && S_ISDIR(status.st_mode) &&
                status.st_uid == geteuid() && !(status.st_mode & 0077) && g_access(folder, W_OK) == 0;
    return ours ? g_steal_pointer(&folder) : NULL;
}

static void prune(const char *folder)
{
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        GStatBuf status;
        if (g_stat(path, &status) == 0 && time(NULL) - status.st_mtime > CACHE_DAYS * 86400)
            g_unlink(path);
    }
}

static void *build(const char *source, const char *const *flags, const char *path, GError **error)
{
    g_autofree char *draft = g_strdup_printf("%s.%08x", path, g_random_int());
    g_autofree char *output = run_compiler(source, flags, NAMES("-shared", "-o", draft), error);
    if (!output)
        return NULL;
    if (g_rename(draft, path) != 0) {
        fail(error, "cannot write %s: %s", path, g_strerror(errno));
        return NULL;
    }
    void *library = dlopen(path, RTLD_NOW);
    if (!library)
        fail(error, "%s", dlerror());
    return library;
}

void *compile_and_load(const char *source, const char *const *flags, GError **error)
{
    /* With its macros, the preprocessed text covers the kernels, DPDK, the compiler's version and the CPU's features.
     */
    g_autofree char *expanded = run_compiler(source, flags, NAMES("-E", "-dD", "-P"), error);
    if (!expanded)
        return NULL;
    g_autofree char *extra = flags ? g_strjoinv(" ", (char **)flags) : NULL;
    g_autofree char *keyed = g_strconcat(expanded, OPTIMIZATION, extra, NULL);
    g_autofree char *key = g_compute_checksum_for_string(G_CHECKSUM_SHA256, keyed, -1);

    g_autofree char *cache = private_cache(), *scratch = cache ? NULL : g_dir_make_tmp("weir-XXXXXX", error);
    if (!cache && !scratch)
        return NULL;
    g_autofree char *path = g_strdup_printf("%s/%s.so", cache ? cache : scratch, key);
    void *library = dlopen(path, RTLD_NOW);
    if (library)
        return library;
    library = build(source, flags, path, error);
    if (cache) {
        prune(cache);
    } else {
        g_unlink(path);
        g_rmdir(scratch);
    }
    return library;
}
