fabsync_SOURCES = cli/arguments.c cli/cli.h cli/keygen.c cli/main.c cli/messages.c cli/system.h

if WINDOWS
fabsync_SOURCES += cli/system_windows.c
fabsync_LDFLAGS = -municode
else
fabsync_SOURCES += cli/readiness_posix.c cli/system_posix.c
endif

include cli/files.inc
