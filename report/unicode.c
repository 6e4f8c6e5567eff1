/* Getting well-formed UTF-8 from what users and their tools provide. */
#include "report/unicode.h"

#include <stdlib.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

size_t utf8_step(const char *text)
{
    uint32_t character;
    return fs_text_decode(text, &character);
}

size_t utf8_characters(const char *text)
{
    size_t count = 0;
    for (; *text != '\0'; text++)
        count += ((uint8_t)*text & 0xc0) != 0x80;
    return count;
}

char *utf8_replace_malformed(const char *text)
{
    char *copy = malloc(3 * strlen(text) + 1);
    if (copy == NULL)
        return NULL;
    char *end = copy;
    while (*text != '\0') {
        size_t step = utf8_step(text);
        size_t length = step > 0 ? step : strlen(UTF8_REPLACEMENT);
        memcpy(end, step > 0 ? text : UTF8_REPLACEMENT, length);
        end += length;
        text += MAX(step, 1);
    }
    *end = '\0';
    return copy;
}

static int from_utf16(struct utf16 source, struct utf8 *target, struct error *error)
{
    int result = fs_utf16_to_utf8(source, target, error);
    if (result != 0)
        return result;
    target->text[target->length] = '\0';
    /* An invalid byte in place of the first replacement lets the parser say where the fault is. */
    char *fault = target->has_replacements ? strstr(target->text, UTF8_REPLACEMENT) : NULL;
    if (fault != NULL)
        *fault = '\xff';
    return 0;
}

int utf8_from_file(const void *bytes, size_t size, char **text, size_t *length, struct error *error)
{
    const uint8_t *first = bytes;
    bool is_little = size >= 2 && (memcmp(first, "\xff\xfe", 2) == 0 || first[1] == 0);
    bool is_big = size >= 2 && (memcmp(first, "\xfe\xff", 2) == 0 || first[0] == 0);
    bool is_utf16 = is_little || is_big;
    *text = calloc((is_utf16 ? utf8_size_limit(size) : size) + 1, 1);
    if (*text == NULL)
        return FAIL_NO_MEMORY(error);
    struct utf8 utf8 = {*text, size};
    if (is_utf16 && from_utf16((struct utf16){first, size, is_big}, &utf8, error) != 0)
        return error->code;
    if (!is_utf16 && size > 0)
        memcpy(*text, bytes, size);
    *length = utf8.length;
    size_t mark = strlen(BYTE_ORDER_MARK);
    if (strncmp(*text, BYTE_ORDER_MARK, mark) == 0) {
        *length -= mark;
        memmove(*text, *text + mark, *length + 1);
    }
    return 0;
}
