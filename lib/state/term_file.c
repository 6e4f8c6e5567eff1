/* Reads and writes the term file: two copies of one record. docs/state-format.md has the bytes. */
#include "state/term_file.h"

#include "base/hash.h"

#define MAGIC "fabsterm"
#define MAGIC_SIZE 8
#define CHECKED_SIZE (MAGIC_SIZE + 4 * 8)
#define RECORD_SIZE (CHECKED_SIZE + 8)
#define COPIES 2
#define COPY_ROOM (4 * KIB)

static void encode(const struct term_record *record, uint8_t bytes[RECORD_SIZE])
{
    struct writer writer = {bytes, RECORD_SIZE};
    write_bytes(&writer, MAGIC, MAGIC_SIZE);
    write_number(&writer, 8, record->highest.number);
    write_number(&writer, 8, record->highest.epoch);
    write_number(&writer, 8, record->saved.number);
    write_number(&writer, 8, record->saved.epoch);
    write_number(&writer, 8, XXH3_64bits(bytes, CHECKED_SIZE));
}

static bool decode(struct reader bytes, struct term_record *record)
{
    const uint8_t *start = read_bytes(&bytes, MAGIC_SIZE);
    uint64_t checksum;
    return start != NULL && memcmp(start, MAGIC, MAGIC_SIZE) == 0 &&
           read_number(&bytes, 8, &record->highest.number) &&
           read_number(&bytes, 8, &record->highest.epoch) &&
           read_number(&bytes, 8, &record->saved.number) &&
           read_number(&bytes, 8, &record->saved.epoch) && read_number(&bytes, 8, &checksum) &&
           checksum == XXH3_64bits(start, CHECKED_SIZE);
}

static int read_copies(const struct file *file, struct term_record *record, struct error *error)
{
    bool is_found = false;
    bool has_read_failed = false;
    for (size_t copy = 0; copy < COPIES; copy++) {
        uint8_t bytes[RECORD_SIZE];
        size_t got;
        struct term_record found = {.first_copy = COPIES - 1 - copy};
        int result = fs_file_read(file, copy * COPY_ROOM, bytes, sizeof bytes, &got, error);
        has_read_failed |= result != 0;
        if (result != 0 || !decode((struct reader){bytes, got}, &found))
            continue;
        if (!is_found || found.highest.number > record->highest.number)
            *record = found;
        is_found = true;
    }
    if (is_found)
        return 0;
    uint64_t size;
    if (has_read_failed || fs_file_size(file, &size, error) != 0)
        return error->code;
    /* The very first write was cut short, so nobody has acted on its term. */
    if (size <= COPY_ROOM)
        return 0;
    return FAIL(error, FABSYNC_EIO,
                "%s is damaged, so the highest term is not known; make sure that no deposed "
                "publisher is running, and remove the file",
                fs_path_text(file->path).text);
}

int fs_term_file_read(const struct state_folder *folder, struct term_record *record,
                      struct error *error)
{
    *record = (struct term_record){.highest.epoch = folder->head.epoch};
    struct file file;
    int result = fs_file_open(&file, folder->paths[PATH_TERM], OPEN_UPDATE, error);
    if (result != 0)
        return result == FABSYNC_ENOENT ? 0 : result;
    /* A process that was killed may have left what is not on the disk yet. */
    if (read_copies(&file, record, error) != 0 || fs_file_flush(&file, error) != 0 ||
        fs_state_folder_flush_names(folder, error) != 0)
        result = error->code;
    fs_file_close(&file);
    return result;
}

/* A promotion waits for this, so it has only one flush. The copy that it leaves unflushed is the
 * first that the next write overwrites. Writing in place needs no free space, so a full disk does
 * not keep a replica from moving on. */
static int write_copies(const struct state_folder *folder, const struct file *file,
                        struct term_record *record, struct error *error)
{
    uint8_t bytes[RECORD_SIZE];
    encode(record, bytes);
    size_t second_copy = COPIES - 1 - record->first_copy;
    uint64_t size;
    if (fs_file_size(file, &size, error) != 0 ||
        fs_file_write(file, record->first_copy * COPY_ROOM, bytes, sizeof bytes, error) != 0 ||
        fs_file_flush(file, error) != 0 ||
        (size <= COPY_ROOM && fs_state_folder_flush_names(folder, error) != 0))
        return error->code;
    struct error ignored; /* the term is safe, and only lacks its spare */
    fs_file_write(file, second_copy * COPY_ROOM, bytes, sizeof bytes, &ignored);
    record->first_copy = second_copy;
    return 0;
}

int fs_term_file_write(const struct state_folder *folder, struct term_record *record,
                       struct error *error)
{
    struct file file;
    int result = fs_file_open(&file, folder->paths[PATH_TERM], OPEN_UPDATE_OR_CREATE, error);
    if (result != 0)
        return result;
    result = write_copies(folder, &file, record, error);
    fs_file_close(&file);
    return result;
}
