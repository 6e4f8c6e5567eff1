/* The entry point, signals and the terminal on POSIX. */
#include "system.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

static atomic_bool interrupted;

int main(int argc, char **argv)
{
    return run_tool(argc, argv);
}

static void on_interrupt(int number)
{
    (void)number;
    atomic_store(&interrupted, true);
}

void catch_interrupts(void)
{
    struct sigaction action = {.sa_handler = on_interrupt};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    /* These become errors of the write that caused them. */
    action.sa_handler = SIG_IGN;
    sigaction(SIGPIPE, &action, NULL);
    sigaction(SIGXFSZ, &action, NULL);
}

bool is_interrupted(void)
{
    return atomic_load(&interrupted);
}

void pause_ms(int milliseconds)
{
    nanosleep(&(struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000L}, NULL);
}

size_t terminal_columns(void)
{
    const char *kind = getenv("TERM");
    struct winsize size;
    if ((kind != NULL && strcmp(kind, "dumb") == 0) || ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0)
        return 0;
    return size.ws_col != 0 ? size.ws_col : 80;
}

void write_message(const char *text)
{
    fputs(text, stderr);
}

void write_text(FILE *stream, const char *text)
{
    fputs(text, stream);
}
