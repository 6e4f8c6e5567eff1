libinternal_la_SOURCES += lib/os/write_watch.h lib/runtime/shadow.c lib/runtime/shadow.h \
	lib/runtime/tracker.c lib/runtime/tracker.h

if WINDOWS
libinternal_la_SOURCES += lib/os/windows/write_watch.c
else
libinternal_la_SOURCES += lib/os/posix/pagemap_scan.h lib/os/posix/pinned.c \
	lib/os/posix/write_watch.c
endif
