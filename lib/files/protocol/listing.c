/* Builds, searches, encodes and decodes listings. */
#include "files/protocol/listing.h"

#include "base/address.h"
#include "base/hash.h"
#include "base/text.h"
#include "os/os.h"

#include <stdlib.h>

#define LENGTHS_SIZE 4
#define FIRST_CAPACITY 64

int64_t fs_age_ms(const struct facts *facts)
{
    return llabs(fs_wall_clock_ms() - facts->changed_ns / MILLISECOND);
}

struct entry_stamp fs_stamp_of(const struct facts *facts)
{
    const uint64_t parts[] = {facts->device, facts->identity, facts->size,
                              (uint64_t)facts->modified_ns, (uint64_t)facts->changed_ns};
    return (struct entry_stamp){
        .flags = ((facts->mode & MODE_OWNER_EXECUTE) != 0 ? FABSYNC_ENTRY_EXECUTABLE : 0U) |
                 (fs_age_ms(facts) < RECENT_MS ? FABSYNC_ENTRY_RECENT : 0U) |
                 (fs_file_system.has_modes ? 0U : ENTRY_MODELESS),
        .size = facts->size,
        .modified_ns = facts->modified_ns,
        .identity = XXH3_64bits(parts, 2 * sizeof *parts),
        .version = XXH3_64bits(parts, sizeof parts) | 1,
        .mode = facts->mode & (facts->kind == KIND_FOLDER ? MODE_ALL | MODE_STICKY : MODE_ALL),
    };
}

static size_t entry_size(const struct entry_stamp *stamp, struct reader name, struct reader fault)
{
    size_t stamp_size = (stamp->flags & ENTRY_DETAILED) != 0 ? DETAILED_STAMP_SIZE : STAMP_SIZE;
    return stamp_size + LENGTHS_SIZE + name.left + fault.left;
}

void fs_stamp_write(struct writer *writer, const struct entry_stamp *stamp)
{
    write_number(writer, 2, stamp->flags);
    write_number(writer, 8, stamp->size);
    write_number(writer, 8, (uint64_t)stamp->modified_ns);
    write_number(writer, 8, stamp->identity);
    write_number(writer, 8, stamp->version);
    if ((stamp->flags & ENTRY_DETAILED) == 0)
        return;
    write_number(writer, 2, stamp->mode);
    write_number(writer, 8, stamp->origin);
}

bool fs_stamp_read(struct reader *reader, struct entry_stamp *stamp)
{
    uint64_t flags;
    uint64_t modified_ns;
    if (!read_number(reader, 2, &flags) || !read_number(reader, 8, &stamp->size) ||
        !read_number(reader, 8, &modified_ns) || !read_number(reader, 8, &stamp->identity) ||
        !read_number(reader, 8, &stamp->version))
        return false;
    uint64_t mode = 0;
    stamp->origin = 0;
    if ((flags & ENTRY_DETAILED) != 0 &&
        (!read_number(reader, 2, &mode) || !read_number(reader, 8, &stamp->origin)))
        return false;
    stamp->mode = (unsigned)mode;
    stamp->flags = (uint32_t)flags;
    stamp->modified_ns = (int64_t)modified_ns;
    return stamp->size <= INT64_MAX && mode <= (MODE_ALL | MODE_STICKY);
}

static int add(struct listing *listing, struct reader name, struct reader fault,
               const struct entry_stamp *stamp, struct error *error)
{
    size_t size = entry_size(stamp, name, fault);
    if (listing->count == LISTING_ENTRY_LIMIT || listing->size + size > LISTING_SIZE_LIMIT)
        return FAIL(error, FABSYNC_ETOOBIG,
                    "more than %d names, or %zu MiB of them, match; give a narrower pattern",
                    LISTING_ENTRY_LIMIT, LISTING_SIZE_LIMIT / MIB);
    if (listing->count == listing->capacity) {
        size_t capacity = MAX(2 * listing->capacity, FIRST_CAPACITY);
        struct entry *larger = realloc(listing->entries, capacity * sizeof *larger);
        if (larger == NULL)
            return FAIL_NO_MEMORY(error);
        listing->entries = larger;
        listing->capacity = capacity;
    }
    char *texts = calloc(name.left + fault.left + 2, 1);
    if (texts == NULL)
        return FAIL_NO_MEMORY(error);
    memcpy(texts, name.at, name.left);
    struct entry entry = {texts, NULL, *stamp, listing->count};
    if (fault.left > 0)
        *(stamp_is_link(stamp) ? &entry.target : &entry.fault) =
            memcpy(texts + name.left + 1, fault.at, fault.left);
    listing->entries[listing->count++] = entry;
    listing->size += size;
    return 0;
}

struct reader fs_bytes_of(const char *text)
{
    text = text != NULL ? text : "";
    return (struct reader){(const uint8_t *)text, strlen(text)};
}

int fs_listing_add(struct listing *listing, const char *name, const char *fault,
                   const struct entry_stamp *stamp, struct error *error)
{
    return add(listing, fs_bytes_of(name), fs_bytes_of(fault), stamp, error);
}

/* Of entries with one name, anything that is offered comes first, and "gone" last. */
static int precedence(const struct entry *entry)
{
    return (entry->stamp.flags & ENTRY_GONE) != 0 ? 2 : (entry->stamp.flags & ENTRY_LEFT_OUT) != 0;
}

static int compare(const void *first, const void *second)
{
    const struct entry *a = first;
    const struct entry *b = second;
    int order = strcmp(a->name, b->name);
    order = order != 0 ? order : precedence(a) - precedence(b);
    return order != 0 ? order : (a->rank > b->rank) - (a->rank < b->rank);
}

const char *fs_listing_sort(struct listing *listing)
{
    if (listing->count == 0)
        return NULL;
    qsort(listing->entries, listing->count, sizeof *listing->entries, compare);
    const char *hiding = NULL;
    struct entry *kept = listing->entries;
    for (struct entry *entry = kept + 1; entry < listing->entries + listing->count; entry++) {
        if (strcmp(entry->name, kept->name) != 0) {
            *++kept = *entry;
            continue;
        }
        /* Folders of one name are merged. */
        if (entry->stamp.version != 0 && !stamp_is_folder(&entry->stamp) &&
            entry->stamp.identity != kept->stamp.identity)
            hiding = kept->name;
        free(entry->name);
    }
    listing->count = (size_t)(kept + 1 - listing->entries);
    return hiding;
}

struct entry *fs_listing_seek(const struct listing *listing, const char *name, size_t length)
{
    size_t low = 0;
    for (size_t high = listing->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strncmp(listing->entries[middle].name, name, length) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < listing->count ? &listing->entries[low] : NULL;
}

struct entry *fs_listing_find(const struct listing *listing, const char *name, size_t length)
{
    struct entry *entry = fs_listing_seek(listing, name, length);
    bool is_it =
        entry != NULL && strncmp(entry->name, name, length) == 0 && entry->name[length] == '\0';
    return is_it ? entry : NULL;
}

void fs_listing_remove_tree(struct listing *listing, size_t index)
{
    char *folder = listing->entries[index].name;
    size_t length = strlen(folder);
    size_t kept = index;
    for (size_t i = index + 1; i < listing->count; i++) {
        struct entry entry = listing->entries[i];
        if (strncmp(entry.name, folder, length) == 0 && entry.name[length] == '/')
            free(entry.name);
        else
            listing->entries[kept++] = entry;
    }
    listing->count = kept;
    free(folder);
}

void fs_listing_free(struct listing *listing)
{
    for (size_t i = 0; i < listing->count; i++)
        free(listing->entries[i].name);
    free(listing->entries);
    *listing = (struct listing){.extras = listing->extras};
}

void fs_listing_write(const struct listing *listing, size_t *next, struct writer *page)
{
    for (; *next < listing->count; ++*next) {
        const struct entry *entry = &listing->entries[*next];
        struct reader name = fs_bytes_of(entry->name);
        struct reader fault = fs_bytes_of(entry->target != NULL ? entry->target : entry->fault);
        if (entry_size(&entry->stamp, name, fault) > page->left)
            return;
        fs_stamp_write(page, &entry->stamp);
        write_number(page, 2, name.left);
        write_number(page, 2, fault.left);
        write_bytes(page, name.at, name.left);
        write_bytes(page, fault.at, fault.left);
    }
}

static bool read_text(struct reader *page, uint64_t length, struct reader *text)
{
    *text = (struct reader){read_bytes(page, length), length};
    return text->at != NULL && length <= NAME_LIMIT &&
           fs_text_is_valid((const char *)text->at, length);
}

static int fail_listing(struct error *error)
{
    return FAIL(error, FABSYNC_EPROTOCOL, "the server sent a malformed listing");
}

/* Links and left-out entries are refused unless they were requested. Otherwise a server could make
 * a fetch create a link. */
static bool is_expected(const struct listing *listing, const struct entry_stamp *stamp,
                        struct reader text)
{
    if ((stamp->flags & (ENTRY_LINK | ENTRY_LEFT_OUT)) == 0)
        return true;
    if (stamp_is_folder(stamp) || stamp->size != 0 ||
        (stamp->flags & (ENTRY_GONE | FABSYNC_ENTRY_DATASET)) != 0)
        return false;
    if ((stamp->flags & ENTRY_LEFT_OUT) != 0)
        return (listing->extras & LISTING_LEFT_OUT) != 0 && text.left == 0;
    return (listing->extras & LISTING_LINKS) != 0 && text.left > 0;
}

int fs_listing_read(struct listing *listing, struct reader page, struct error *error)
{
    while (page.left > 0) {
        struct entry_stamp stamp;
        uint64_t lengths[2];
        struct reader name;
        struct reader fault;
        if (!fs_stamp_read(&page, &stamp) || !read_number(&page, 2, &lengths[0]) ||
            !read_number(&page, 2, &lengths[1]) || lengths[0] == 0 ||
            !read_text(&page, lengths[0], &name) || !read_text(&page, lengths[1], &fault) ||
            !is_expected(listing, &stamp, fault))
            return fail_listing(error);
        int result = add(listing, name, fault, &stamp, error);
        if (result != 0)
            return result;
        const struct entry *last = &listing->entries[listing->count - 1];
        if (listing->count > 1 && strcmp(last[-1].name, last->name) >= 0)
            return fail_listing(error);
    }
    return 0;
}
