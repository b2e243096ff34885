#include "splitbox/bundle.h"

#include <errno.h>
#include <jansson.h>
#include <openssl/crypto.h>
#include <stdio.h>
#include <sys/stat.h>

#include "filter/matcher.h"

enum { FORMAT_VERSION = 1, COUNT_MAX = 1 << 20, FILE_MAX = 1 << 29 };

static const struct {
    const char *name;
    size_t offset;
} blobs[] = {
#define BLOB(name) {#name, offsetof(struct bundle, name)}
    BLOB(secrets), BLOB(lanes), BLOB(thresholds), BLOB(reach),  BLOB(masks),
    BLOB(values),  BLOB(steps), BLOB(actions),    BLOB(blinds), BLOB(hashes),
};

static struct blob *blob_at(struct bundle *bundle, unsigned index)
{
    return (struct blob *)((char *)bundle + blobs[index].offset);
}

static json_t *read_json(const char *path, GError **error)
{
    FILE *file = fopen(path, "re");
    struct stat status;
    json_t *root = NULL;
    if (!file || fstat(fileno(file), &status))
        fail(error, "cannot read %s: %s", path, g_strerror(errno));
    else if (status.st_mode & (S_IRWXG | S_IRWXO))
        fail(error, "%s holds secrets, and other users have access to it; run chmod 600 on it", path);
    else if (status.st_size > FILE_MAX || !(root = json_loadf(file, 0, NULL)))
        fail(error, "%s is not a whole bundle from `weir splitbox setup`", path);
    if (file)
        fclose(file);
    return root;
}

/* Anything but a number in range is zero, which the checks refuse where it matters. */
static unsigned count_in(const json_t *root, const char *name)
{
    json_int_t value = json_integer_value(json_object_get(root, name));
    return value > 0 && value <= COUNT_MAX ? value : 0;
}

static struct bundle *unpack(const json_t *root)
{
    struct bundle *bundle = g_new(struct bundle, 1);
    *bundle = (struct bundle){
        .paper = !g_strcmp0(json_string_value(json_object_get(root, "scheme")), "paper"),
        .party = count_in(root, "party"),
        .processors = count_in(root, "processors"),
        .window = count_in(root, "window"),
        .packets_per_key = count_in(root, "packets_per_key"),
        .width = count_in(root, "width"),
        .mask_count = count_in(root, "mask_count"),
        .entry_count = count_in(root, "entry_count"),
        .leaf_count = count_in(root, "leaf_count"),
        .blind_count = count_in(root, "blind_count"),
        .dummies = json_number_value(json_object_get(root, "dummies")),
    };
    for (unsigned i = 0; i < G_N_ELEMENTS(blobs); i++) {
        const char *text = json_string_value(json_object_get(root, blobs[i].name));
        struct blob *blob = blob_at(bundle, i);
        blob->data = g_base64_decode(text ?: "", &blob->size);
    }
    return bundle;
}

static bool holds(struct blob blob, size_t count, size_t each)
{
    return count && blob.size == count * each;
}

static bool is_power_of_two(unsigned number)
{
    return __builtin_popcount(number) == 1;
}

static bool has_blinds(const struct bundle *bundle)
{
    return holds(bundle->blinds, bundle->blind_count, bundle->width + BLINDED_BYTES);
}

static bool suits_entry(const struct bundle *bundle)
{
    const struct filter_field *lanes = bundle->lanes.data;
    const struct threshold *thresholds = bundle->thresholds.data;
    unsigned lane_count = BLOCK_LANES + bundle->lanes.size / sizeof *lanes;
    if (bundle->lanes.size % sizeof *lanes || (lane_count + BLOCK_LANES - 1) / BLOCK_LANES != bundle->width / AES_BLOCK)
        return false;
    for (unsigned i = 0; i < lane_count - BLOCK_LANES; i++)
        if (lanes[i].layer > FILTER_TRANSPORT || (lanes[i].bits != 8 && lanes[i].bits != 16))
            return false;
    for (size_t i = 0; i < bundle->thresholds.size / sizeof *thresholds; i++)
        if (thresholds[i].lane >= lane_count || thresholds[i].bit >= bundle->width * 8)
            return false;
    return holds(bundle->reach, UINT8_MAX + 1, sizeof(uint16_t)) && bundle->dummies < 1 &&
           (bundle->paper ? has_blinds(bundle) : holds(bundle->masks, bundle->mask_count, bundle->width));
}

static bool suits_client(const struct bundle *bundle)
{
    return bundle->paper ? has_blinds(bundle)
                         : holds(bundle->values, bundle->entry_count, bundle->width) &&
                               holds(bundle->actions, bundle->leaf_count, sizeof(struct action));
}

/* Every walk must end at a leaf. */
static bool suits_processor(const struct bundle *bundle)
{
    const struct tree_step *steps = bundle->steps.data;
    int64_t count = bundle->steps.size / sizeof *steps;
    for (int64_t i = 0; i < count; i++) {
        struct tree_step step = steps[i];
        bool leads_on = step.next < 0 ? (unsigned)~step.next < bundle->leaf_count : step.next > i && step.next < count;
        if (!leads_on || step.mask >= (int)bundle->mask_count || step.entry >= bundle->entry_count)
            return false;
    }
    return count && steps[count - 1].mask < 0 && bundle->mask_count &&
           (!bundle->paper || (holds(bundle->masks, bundle->mask_count, bundle->width) &&
                               holds(bundle->hashes, bundle->blind_count, (size_t)bundle->entry_count * SHA1_BYTES) &&
                               holds(bundle->actions, bundle->leaf_count, sizeof(struct action))));
}

static bool is_sound(const struct bundle *bundle, unsigned role)
{
    unsigned parties = PROCESSOR + bundle->processors;
    return bundle->processors >= 2 && parties <= PARTIES_MAX && bundle->party < parties &&
           holds(bundle->secrets, parties, SECRET_BYTES) && is_power_of_two(bundle->window) &&
           is_power_of_two(bundle->packets_per_key) && bundle->packets_per_key <= bundle->window && bundle->width &&
           bundle->width <= HEADER_MAX && bundle->width % AES_BLOCK == 0 &&
           (role == ENTRY    ? suits_entry(bundle)
            : role == CLIENT ? suits_client(bundle)
                             : suits_processor(bundle));
}

struct bundle *bundle_read(const char *path, unsigned role, GError **error)
{
    static const char *const owners[] = {[ENTRY] = "the entry", [CLIENT] = "the client", [PROCESSOR] = "a processor"};
    json_auto_t *root = read_json(path, error);
    if (!root)
        return NULL;
    struct bundle *bundle = unpack(root);
    unsigned owner = MIN(bundle->party, PROCESSOR);
    if (count_in(root, "format") != FORMAT_VERSION)
        fail(error, "%s is not a bundle of format %d", path, FORMAT_VERSION);
    else if (owner != role)
        fail(error, "%s is for %s, and this is %s", path, owners[owner], owners[role]);
    else if (!is_sound(bundle, role))
        fail(error, "%s is damaged: its parts do not fit together", path);
    else
        return bundle;
    bundle_free(bundle);
    return NULL;
}

void bundle_free(struct bundle *bundle)
{
    for (unsigned i = 0; i < G_N_ELEMENTS(blobs); i++) {
        OPENSSL_cleanse(blob_at(bundle, i)->data, blob_at(bundle, i)->size);
        g_free(blob_at(bundle, i)->data);
    }
    g_free(bundle);
}
