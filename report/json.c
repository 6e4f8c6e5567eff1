/* Building, reading and printing JSON trees. */
#include "report/json.h"

#include "report/calendar.h"
#include "report/unicode.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ESCAPE_LENGTH 6 /* as in \u202e */
/* cJSON prints 15 digits, so longer integers are kept as text, in a raw item. */
#define SHORT_INTEGER_LIMIT 1e15
#define YEAR_10000_MS 253402300800000

/* The mark is kept in the container's `valueint`, which cJSON does not use but does copy. */
static void mark_incomplete(cJSON *container)
{
    if (container != NULL)
        container->valueint = 1;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tree */
bool json_is_complete(const cJSON *tree)
{
    JSON_EACH (item, tree)
        if (!json_is_complete(item))
            return false;
    return tree != NULL && !((cJSON_IsObject(tree) || cJSON_IsArray(tree)) && tree->valueint != 0);
}

static bool set_member(cJSON *object, const char *key, cJSON *item)
{
    char *name = utf8_replace_malformed(key);
    cJSON *old = name != NULL ? json_get(object, name) : NULL;
    bool added = name != NULL && cJSON_AddItemToObject(object, name, item);
    if (added && old != NULL) /* the new one takes the old one's place in the order */
        cJSON_ReplaceItemViaPointer(object, old, cJSON_DetachItemViaPointer(object, item));
    free(name);
    return added;
}

cJSON *json_add(cJSON *parent, const char *key, cJSON *item)
{
    if (parent != NULL && item != NULL &&
        (key != NULL ? set_member(parent, key, item) : cJSON_AddItemToArray(parent, item)))
        return item;
    mark_incomplete(parent);
    cJSON_Delete(item);
    return NULL;
}

cJSON *json_add_copy(cJSON *parent, const char *key, const cJSON *item)
{
    return item != NULL ? json_add(parent, key, cJSON_Duplicate(item, true)) : NULL;
}

cJSON *json_add_object(cJSON *parent, const char *key)
{
    return json_add(parent, key, cJSON_CreateObject());
}

cJSON *json_add_array(cJSON *parent, const char *key)
{
    return json_add(parent, key, cJSON_CreateArray());
}

void json_add_text(cJSON *parent, const char *key, const char *text)
{
    if (text == NULL)
        return;
    char *valid = utf8_replace_malformed(text);
    json_add(parent, key, valid != NULL ? cJSON_CreateString(valid) : NULL);
    free(valid);
}

void json_add_format(cJSON *parent, const char *key, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *text = length >= 0 ? malloc((size_t)length + 1) : NULL;
    if (text == NULL) {
        mark_incomplete(parent);
        return;
    }
    va_start(arguments, format);
    (void)vsnprintf(text, (size_t)length + 1, format, arguments);
    va_end(arguments);
    json_add_text(parent, key, text);
    free(text);
}

void json_add_bool(cJSON *parent, const char *key, bool value)
{
    json_add(parent, key, cJSON_CreateBool(value));
}

static void add_digits(cJSON *parent, const char *key, const char *digits, double value)
{
    bool is_short = fabs(value) < SHORT_INTEGER_LIMIT;
    cJSON *item =
        json_add(parent, key, is_short ? cJSON_CreateNumber(value) : cJSON_CreateRaw(digits));
    if (item != NULL)
        item->valuedouble = value;
}

void json_add_count(cJSON *parent, const char *key, uint64_t value)
{
    char digits[24];
    (void)snprintf(digits, sizeof digits, "%" PRIu64, value);
    add_digits(parent, key, digits, (double)value);
}

void json_add_integer(cJSON *parent, const char *key, int64_t value)
{
    char digits[24];
    (void)snprintf(digits, sizeof digits, "%" PRId64, value);
    add_digits(parent, key, digits, (double)value);
}

void json_add_number(cJSON *parent, const char *key, double value)
{
    if (is_finite(value))
        json_add(parent, key, cJSON_CreateNumber(value));
}

void json_add_time(cJSON *parent, const char *key, int64_t ms_since_1970)
{
    if (ms_since_1970 >= 0 && ms_since_1970 < YEAR_10000_MS)
        json_add_format(parent, key, "%s.%03dZ", calendar_text(ms_since_1970 / 1000).text,
                        (int)(ms_since_1970 % 1000));
}

cJSON *json_get(const cJSON *object, const char *key)
{
    if (key == NULL)
        return (cJSON *)(uintptr_t)object;
    return cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, key) : NULL;
}

const char *json_text(const cJSON *object, const char *key, const char *otherwise)
{
    const cJSON *item = json_get(object, key);
    return cJSON_IsString(item) ? item->valuestring : otherwise;
}

bool json_is_number(const cJSON *item)
{
    return cJSON_IsNumber(item) || cJSON_IsRaw(item);
}

double json_number(const cJSON *object, const char *key, double otherwise)
{
    const cJSON *item = json_get(object, key);
    return json_is_number(item) ? item->valuedouble : otherwise;
}

uint64_t json_count(const cJSON *object, const char *key, uint64_t otherwise)
{
    const cJSON *item = json_get(object, key);
    double value = json_number(item, NULL, -1);
    if (value < 0 || value != floor(value))
        return otherwise;
    if (!cJSON_IsRaw(item))
        return value < 0x1p64 ? (uint64_t)value : otherwise;
    errno = 0;
    uint64_t exact = strtoull(item->valuestring, NULL, 10);
    return errno == 0 ? exact : otherwise;
}

bool json_is_true(const cJSON *object, const char *key)
{
    return cJSON_IsTrue(json_get(object, key));
}

bool json_text_is(const cJSON *object, const char *key, const char *text)
{
    const char *found = json_text(object, key, NULL);
    return found != NULL && strcmp(found, text) == 0;
}

static int by_key(const void *a, const void *b)
{
    return strcmp((*(const cJSON *const *)a)->string, (*(const cJSON *const *)b)->string);
}

const cJSON **json_sorted_members(const cJSON *object, size_t *count)
{
    const cJSON **members = calloc((size_t)cJSON_GetArraySize(object) + 1, sizeof(cJSON *));
    *count = 0;
    if (members == NULL)
        return NULL;
    JSON_EACH (member, object)
        members[(*count)++] = member;
    qsort(members, *count, sizeof(cJSON *), by_key);
    return members;
}

/* cJSON escapes only the controls below a space. Returns a copy for free(), or NULL. */
static char *escape_unprintable(const char *json)
{
    size_t size = 1;
    for (const char *at = json; *at != '\0'; at++)
        size += (uint8_t)*at < 0x7f ? 1 : ESCAPE_LENGTH;
    char *escaped = malloc(size);
    if (escaped == NULL)
        return NULL;
    char *end = escaped;
    for (size_t step; *json != '\0'; json += MAX(step, 1)) {
        uint32_t character;
        step = fs_text_decode(json, &character);
        if (step == 0 || character < ' ' || fs_text_is_printable(json)) {
            memcpy(end, json, MAX(step, 1));
            end += MAX(step, 1);
        } else {
            end += snprintf(end, ESCAPE_LENGTH + 1, "\\u%04x", (unsigned)(uint16_t)character);
        }
    }
    *end = '\0';
    return escaped;
}

char *json_print(const cJSON *tree, bool indented)
{
    if (!json_is_complete(tree))
        return NULL;
    /* On Windows cJSON may have a heap of its own. */
    char *printed = indented ? cJSON_Print(tree) : cJSON_PrintUnformatted(tree);
    char *text = printed != NULL ? escape_unprintable(printed) : NULL;
    cJSON_free(printed);
    return text;
}
