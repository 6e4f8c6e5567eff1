/* Runs the tool as a Windows service, and tells the service control manager its state. */
#include "system/service_manager.h"

#include "system/interrupt.h"
#include "system/windows/service_log.h"

#include <stdio.h>
#include <winsvc.h>

/* How long the manager should expect a start or a stop to take at most. */
#define WAIT_HINT_MS 30000

/* Windows passes no context to a service's entry point. */
static struct {
    const char *log;
    int (*work)(void *context);
    void *context;
    SERVICE_STATUS_HANDLE handle; /* NULL unless this is a service */
    SRWLOCK lock;                 /* guards the rest */
    DWORD state;
    int exit_status;
} service = {.lock = SRWLOCK_INIT, .state = SERVICE_START_PENDING};

/* With the lock held. */
static void set_state(DWORD state, DWORD error)
{
    bool is_pending = state == SERVICE_START_PENDING || state == SERVICE_STOP_PENDING;
    SERVICE_STATUS status = {
        .dwServiceType = SERVICE_WIN32_OWN_PROCESS,
        .dwCurrentState = state,
        .dwControlsAccepted =
            state == SERVICE_RUNNING ? SERVICE_ACCEPT_STOP | SERVICE_ACCEPT_SHUTDOWN : 0,
        .dwWin32ExitCode = error,
        .dwServiceSpecificExitCode = (DWORD)service.exit_status,
        .dwCheckPoint = is_pending ? 1 : 0,
        .dwWaitHint = is_pending ? WAIT_HINT_MS : 0,
    };
    service.state = state;
    SetServiceStatus(service.handle, &status);
}

/* Does nothing in any state but `from`. So no state is reported out of order, and none after
 * SERVICE_STOPPED, which Windows forbids. */
static void advance(DWORD from, DWORD to)
{
    AcquireSRWLockExclusive(&service.lock);
    if (service.state == from)
        set_state(to, NO_ERROR);
    ReleaseSRWLockExclusive(&service.lock);
}

static void report_stopped(int exit_status, DWORD error)
{
    AcquireSRWLockExclusive(&service.lock);
    service.exit_status = exit_status;
    set_state(SERVICE_STOPPED, error);
    ReleaseSRWLockExclusive(&service.lock);
}

static DWORD WINAPI on_control(DWORD control, DWORD event, void *data, void *context)
{
    (void)event;
    (void)data;
    (void)context;
    if (control != SERVICE_CONTROL_STOP && control != SERVICE_CONTROL_SHUTDOWN)
        return control == SERVICE_CONTROL_INTERROGATE ? NO_ERROR : ERROR_CALL_NOT_IMPLEMENTED;
    advance(SERVICE_RUNNING, SERVICE_STOP_PENDING);
    raise_interrupt();
    return NO_ERROR;
}

static void WINAPI service_main(DWORD count, wchar_t **words)
{
    (void)count;
    (void)words;
    service.handle = RegisterServiceCtrlHandlerExW(L"", on_control, NULL);
    if (service.handle == NULL)
        ExitProcess(1);
    advance(SERVICE_START_PENDING, SERVICE_START_PENDING);
    /* Without a log, the exit code is the only way to say why. */
    DWORD error = service_log_open(service.log);
    if (error != NO_ERROR) {
        report_stopped(1, error);
        return;
    }
    char line[64];
    (void)snprintf(line, sizeof line, "starting fabsync %s\n", fabsync_version());
    service_log_write(line);
    int exit_status = service.work(service.context);
    (void)snprintf(line, sizeof line, "stopped with status %d\n", exit_status);
    service_log_write(line);
    report_stopped(exit_status, exit_status == 0 ? NO_ERROR : ERROR_SERVICE_SPECIFIC_ERROR);
}

int run_as_windows_service(const char *log, int (*work)(void *context), void *context,
                           struct error *error)
{
    service.log = log;
    service.work = work;
    service.context = context;
    /* Windows ignores the name of a service that has a process of its own. */
    static wchar_t name[] = L"";
    const SERVICE_TABLE_ENTRYW table[] = {{name, service_main}, {NULL, NULL}};
    if (!StartServiceCtrlDispatcherW(table))
        return GetLastError() == ERROR_FAILED_SERVICE_CONTROLLER_CONNECT
                   ? FAIL(error, FABSYNC_EINVAL,
                          "--service works only when Windows starts the command; register it with "
                          "sc.exe create, or leave the flag out")
                   : fail_win32(error, "reach the service control manager", GetLastError());
    AcquireSRWLockExclusive(&service.lock);
    int exit_status = service.exit_status;
    ReleaseSRWLockExclusive(&service.lock);
    return exit_status;
}

bool notify_ready(const char *status)
{
    if (service.handle == NULL)
        return true;
    char line[1024];
    (void)snprintf(line, sizeof line, "running: %.1000s\n", status);
    service_log_write(line);
    advance(SERVICE_START_PENDING, SERVICE_RUNNING);
    return true;
}

/* Windows shows no status text. */
bool notify_status(const char *status)
{
    (void)status;
    return true;
}
