/* Loads keys from a file or from memory. */
#include "secure/keyring.h"

#include "base/text.h"
#include "os/file.h"

#include <stdlib.h>
#include <string.h>

/* Pipes are read once: opening one again could wait for ever. */
static bool is_regular_file(const char *path, struct error *error)
{
    struct file file = {0};
    bool regular = fs_file_open(&file, path, OPEN_READ, error) == 0;
    fs_file_close(&file);
    return regular;
}

static int read_keys(const char *path, struct keys *keys, struct error *error)
{
    char *text;
    size_t length;
    int result = fs_file_read_whole(path, KEY_FILE_LIMIT, &text, &length, error);
    if (result == FABSYNC_ENOMEM)
        return result;
    if (result != 0)
        return FAIL(error, FABSYNC_EINVAL, "no key: %s; fabsync keygen makes a key file",
                    error->text);
    result = fs_keys_parse(text, length, keys, error);
    fs_wipe(text, length);
    free(text);
    return result == 0 ? 0 : FAIL(error, result, "key file %.200s: %s", path, error->text);
}

static int open_file(struct keyring *keyring, const char *path, struct error *error)
{
    /* Such a path would be shown in the error, and might end up in a log. */
    if (fs_keys_parse(path, strlen(path), &keyring->keys, error) == 0)
        return FAIL(error, FABSYNC_EINVAL, "give the name of a key file, not the key itself");
    int result = read_keys(path, &keyring->keys, error);
    if (result != 0)
        return result;
    if (!is_regular_file(path, error))
        return error->code == FABSYNC_ENOMEM ? FABSYNC_ENOMEM : 0;
    keyring->path = fs_text_duplicate(path);
    return keyring->path != NULL ? 0 : FAIL_NO_MEMORY(error);
}

int fs_keyring_open(struct keyring *keyring, const fabsync_options *options, struct error *error)
{
    *keyring = (struct keyring){0};
    int result = 0;
    if (options->key_file != NULL && options->key != NULL)
        result = FAIL(error, FABSYNC_EINVAL, "set key_file or key, not both");
    else if (options->key_file != NULL)
        result = open_file(keyring, options->key_file, error);
    else if (options->key != NULL && (result = fs_keys_parse(options->key, strlen(options->key),
                                                             &keyring->keys, error)) != 0)
        fs_error_set(error, result, "the option `key`: %s", error->text);
    if (result != 0)
        fs_keyring_close(keyring);
    return result;
}

int fs_keyring_refresh(struct keyring *keyring, struct error *error)
{
    if (keyring->path == NULL)
        return 0;
    if (!is_regular_file(keyring->path, error))
        return error->code;
    struct keys keys;
    int result = read_keys(keyring->path, &keys, error);
    if (result == 0)
        keyring->keys = keys;
    fs_wipe(&keys, sizeof keys);
    return result;
}

int fs_keyring_copy(struct keyring *copy, const struct keyring *keyring, struct error *error)
{
    *copy = (struct keyring){0};
    if (keyring->path != NULL && (copy->path = fs_text_duplicate(keyring->path)) == NULL)
        return FAIL_NO_MEMORY(error);
    copy->keys = keyring->keys;
    return 0;
}

void fs_keyring_close(struct keyring *keyring)
{
    free(keyring->path);
    fs_wipe(keyring, sizeof *keyring);
}
