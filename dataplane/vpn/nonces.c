#include "vpn/nonces.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/rand.h>
#include <stdatomic.h>
#include <sys/file.h>
#include <unistd.h>

#define RANGE (UINT64_C(1) << 32)
#define LONGEST_JUMP (UINT64_C(1) << 40)
enum { DIGITS = 20 };

static bool advance(int file, struct nonces *nonces, const char *path, GError **error)
{
    char text[2 * DIGITS] = "";
    if (flock(file, LOCK_EX) || pread(file, text, sizeof text - 1, 0) < 0)
        return fail(error, "cannot read %s: %s", path, g_strerror(errno));
    guint64 stored = 0;
    if (*text && !g_ascii_string_to_unsigned(g_strchomp(text), 10, 0, UINT64_MAX - RANGE - LONGEST_JUMP, &stored, NULL))
        return fail(error, "%s does not hold a nonce counter; change the tunnels' keys before you remove it", path);
    /* Chance is a second guard: a new counter starts anywhere, in case the file was lost or another host has the same
     * key, and an old one jumps ahead, in case the file was restored from a copy. */
    uint64_t chance;
    if (RAND_bytes((uint8_t *)&chance, sizeof chance) != 1)
        return fail(error, "the system has no source of random numbers");
    uint64_t first = *text ? stored + chance % LONGEST_JUMP : chance / 2;
    int length = g_snprintf(text, sizeof text, "%0*" G_GUINT64_FORMAT "\n", DIGITS, first + RANGE);
    if (pwrite(file, text, length, 0) != length || fdatasync(file))
        return fail(error, "cannot write %s: %s", path, g_strerror(errno));
    *nonces = (struct nonces){first, first + RANGE};
    return true;
}

bool nonces_reserve(struct nonces *nonces, const char *path, GError **error)
{
    static _Atomic uint64_t in_process;
    if (!path) {
        nonces->next = atomic_fetch_add(&in_process, RANGE);
        nonces->end = nonces->next + RANGE;
        return true;
    }
    g_autofree char *folder = g_path_get_dirname(path);
    int file = g_mkdir_with_parents(folder, 0700) ? -1 : open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0)
        return fail(error, "cannot keep the nonce counter in %s: %s; name another file with NONCE_FILE", path,
                    g_strerror(errno));
    bool reserved = advance(file, nonces, path, error);
    close(file);
    return reserved;
}
