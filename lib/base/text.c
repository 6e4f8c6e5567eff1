/* UTF-8 that came from a user or a peer. */
#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Decodes one character and returns its length in bytes, or 0 if it is malformed. */
static size_t decode(const char *text, size_t available, uint32_t *character)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text;
    *character = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    size_t length = (size_t)__builtin_clz(~((uint32_t)bytes[0] << 24));
    if (length < 2 || length > 4 || length > available)
        return 0;
    *character &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *character = *character << 6 | (bytes[i] & 0x3fU);
    }
    bool surrogate = *character >= 0xd800 && *character <= 0xdfff;
    return *character < smallest[length] || *character > 0x10ffff || surrogate ? 0 : length;
}

bool fs_text_is_valid(const char *text, size_t length)
{
    for (size_t at = 0, step; at < length; at += step) {
        uint32_t character;
        step = decode(text + at, length - at, &character);
        if (step == 0 || character == 0)
            return false;
    }
    return true;
}

void fs_text_copy(char *target, size_t capacity, const char *text)
{
    size_t used = 0;
    for (size_t left = strlen(text); left > 0;) {
        uint32_t character;
        size_t step = decode(text, left, &character);
        bool printable = step > 0 && character >= 0x20 && (character < 0x7f || character > 0x9f);
        size_t length = printable ? step : 1;
        if (used + length >= capacity)
            break;
        memcpy(target + used, printable ? text : "?", length);
        used += length;
        step = MAX(step, 1);
        text += step;
        left -= step;
    }
    target[used] = '\0';
}

void fs_text_format(char *target, size_t capacity, const char *format, va_list arguments)
{
    char raw[TEXT_FORMAT_LIMIT];
    (void)vsnprintf(raw, sizeof raw, format, arguments);
    fs_text_copy(target, capacity, raw);
}

char *fs_text_duplicate(const char *text)
{
    size_t size = strlen(text) + 1;
    char *copy = malloc(size);
    return copy != NULL ? memcpy(copy, text, size) : NULL;
}
