/* The entry point, Ctrl-C and the console on Windows. */
#include "system.h"

#include "cli.h"

#include <fcntl.h>
#include <io.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <windows.h>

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
