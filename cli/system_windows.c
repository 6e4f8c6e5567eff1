/* The entry point, Ctrl-C, the console and paths on Windows. */
#include "system_windows.h"

#include "cli.h"

#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#define ERROR_IS_FOLDER 336 /* ERROR_DIRECTORY_NOT_SUPPORTED, which MinGW may lack */
#define IN_USE_TRIES 40
#define IN_USE_PAUSE_MS 50

static atomic_bool interrupted;

/* The caller frees it. NULL for a broken surrogate pair. */
static char *to_utf8(const wchar_t *wide)
{
    int size = WideCharToMultiByte(CP_UTF8, WC_ERR_INVALID_CHARS, wide, -1, NULL, 0, NULL, NULL);
    char *text = size > 0 ? malloc((size_t)size) : NULL;
    if (text != NULL)
        WideCharToMultiByte(CP_UTF8, 0, wide, -1, text, size, NULL, NULL);
    return text;
}

/* The caller frees it. */
static wchar_t *to_wide(const char *text)
{
    int count = MultiByteToWideChar(CP_UTF8, 0, text, -1, NULL, 0);
    wchar_t *wide = count > 0 ? calloc((size_t)count, sizeof *wide) : NULL;
    if (wide != NULL)
        MultiByteToWideChar(CP_UTF8, 0, text, -1, wide, count);
    return wide;
}

int wmain(int argc, wchar_t **wide);

int wmain(int argc, wchar_t **wide)
{
    /* Scripts read the same bytes as on any other system. */
    _setmode(_fileno(stdout), _O_BINARY);
    _setmode(_fileno(stderr), _O_BINARY);
    static char **argv; /* lasts as long as the process, as main's does */
    argv = calloc((size_t)argc + 1, sizeof *argv);
    for (int i = 0; i < argc; i++) {
        if (argv == NULL || (argv[i] = to_utf8(wide[i])) == NULL) {
            complain("argument %d is not valid Unicode", i);
            return STATUS_USAGE;
        }
    }
    return run_tool(argc, argv);
}

const char *system_error(void)
{
    static char text[1024];
    DWORD number = GetLastError();
    /* malloc() reports in errno alone. */
    if (errno == ENOMEM)
        number = ERROR_NOT_ENOUGH_MEMORY;
    errno = 0;
    if (number == ERROR_BAD_FILE_TYPE)
        return "Not a regular file";
    if (number == ERROR_IS_FOLDER)
        return "Is a directory";
    wchar_t wide[sizeof text / 4];
    DWORD length = FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS, NULL,
                                  number, 0, wide, COUNT_OF(wide), NULL);
    while (length > 0 && wcschr(L". \r\n", wide[length - 1]) != NULL)
        wide[--length] = L'\0';
    if (length == 0 || !WideCharToMultiByte(CP_UTF8, 0, wide, -1, text, sizeof text, NULL, NULL))
        (void)snprintf(text, sizeof text, "Windows error %lu", number);
    return text;
}

static BOOL WINAPI on_interrupt(DWORD kind)
{
    atomic_store(&interrupted, true);
    /* When the console closes, returning would end the process before it has cleaned up. */
    if (kind != CTRL_C_EVENT && kind != CTRL_BREAK_EVENT)
        Sleep(INFINITE);
    return TRUE;
}

void catch_interrupts(void)
{
    SetConsoleCtrlHandler(on_interrupt, TRUE);
}

bool is_interrupted(void)
{
    return atomic_load(&interrupted);
}

double seconds_now(void)
{
    return (double)GetTickCount64() / 1000;
}

void pause_ms(int milliseconds)
{
    Sleep((DWORD)milliseconds);
}

size_t terminal_columns(void)
{
    HANDLE console = GetStdHandle(STD_ERROR_HANDLE);
    DWORD mode;
    CONSOLE_SCREEN_BUFFER_INFO screen;
    if (!GetConsoleMode(console, &mode) ||
        !SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING) ||
        !GetConsoleScreenBufferInfo(console, &screen))
        return 0;
    return (size_t)screen.srWindow.Right - (size_t)screen.srWindow.Left + 1;
}

void write_message(const char *text)
{
    /* A console would read bytes in its own code page. */
    HANDLE output = GetStdHandle(STD_ERROR_HANDLE);
    DWORD unused;
    wchar_t *wide = GetConsoleMode(output, &unused) ? to_wide(text) : NULL;
    if (wide != NULL)
        WriteConsoleW(output, wide, (DWORD)wcslen(wide), &unused, NULL);
    else
        WriteFile(output, text, (DWORD)strlen(text), &unused, NULL);
    free(wide);
}

void write_text(FILE *stream, const char *text)
{
    DWORD unused;
    HANDLE output = (HANDLE)_get_osfhandle(_fileno(stream));
    wchar_t *wide =
        _isatty(_fileno(stream)) && GetConsoleMode(output, &unused) ? to_wide(text) : NULL;
    if (wide != NULL)
        WriteConsoleW(output, wide, (DWORD)wcslen(wide), &unused, NULL);
    else
        fputs(text, stream);
    free(wide);
}

bool notify_ready(const char *status)
{
    (void)status;
    return true;
}

const char *base_name(const char *path)
{
    const char *name = path[0] != '\0' && path[1] == ':' ? path + 2 : path; /* after a drive */
    for (const char *separator; (separator = strpbrk(name, "/\\")) != NULL;)
        name = separator + 1;
    return name;
}

void close_file(HANDLE file)
{
    DWORD number = GetLastError();
    if (file != INVALID_HANDLE_VALUE)
        CloseHandle(file);
    SetLastError(number);
}

void free_keeping_error(void *memory)
{
    DWORD number = GetLastError();
    free(memory);
    SetLastError(number);
}

static wchar_t *with_long_prefix(const wchar_t *full)
{
    bool is_share = wcsncmp(full, L"\\\\", 2) == 0;
    bool is_ready = is_share && (full[2] == L'?' || full[2] == L'.') && full[3] == L'\\';
    const wchar_t *prefix = is_ready ? L"" : is_share ? L"\\\\?\\UNC" : L"\\\\?\\";
    const wchar_t *rest = is_share && !is_ready ? full + 1 : full;
    wchar_t *path = calloc(wcslen(prefix) + wcslen(rest) + 1, sizeof *path);
    if (path != NULL)
        wcscat(wcscpy(path, prefix), rest);
    return path;
}

wchar_t *long_path(const char *path)
{
    wchar_t *wide = to_wide(path);
    wchar_t full[LONGEST_PATH];
    DWORD length = wide != NULL ? GetFullPathNameW(wide, LONGEST_PATH, full, NULL) : 0;
    free_keeping_error(wide);
    if (length >= LONGEST_PATH)
        SetLastError(ERROR_FILENAME_EXCED_RANGE);
    return length > 0 && length < LONGEST_PATH ? with_long_prefix(full) : NULL;
}

bool wait_while_in_use(int *tries)
{
    DWORD number = GetLastError();
    if ((number != ERROR_SHARING_VIOLATION && number != ERROR_ACCESS_DENIED) ||
        ++*tries == IN_USE_TRIES || is_interrupted())
        return false;
    Sleep(IN_USE_PAUSE_MS);
    return true;
}

HANDLE inspect_file(const wchar_t *path)
{
    HANDLE file = CreateFileW(path, FILE_READ_ATTRIBUTES, SHARE_ALL, NULL, OPEN_EXISTING,
                              FILE_FLAG_BACKUP_SEMANTICS, NULL);
    if (file == INVALID_HANDLE_VALUE)
        return file;
    BY_HANDLE_FILE_INFORMATION facts;
    bool is_on_disk =
        GetFileType(file) == FILE_TYPE_DISK && GetFileInformationByHandle(file, &facts);
    if (is_on_disk && (facts.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) == 0)
        return file;
    CloseHandle(file);
    SetLastError(is_on_disk ? ERROR_IS_FOLDER : ERROR_BAD_FILE_TYPE);
    return INVALID_HANDLE_VALUE;
}
