include_HEADERS = lib/include/fabsync.h lib/include/fabsync.hpp
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = lib/fabsync.pc

# The tests link this one, to reach what the installed library hides.
noinst_LTLIBRARIES = libinternal.la
libinternal_la_CPPFLAGS = $(INTERNAL_CPPFLAGS)
libinternal_la_CFLAGS = $(AM_CFLAGS) -fno-semantic-interposition
libinternal_la_LIBADD = $(XXHASH_LIBS) $(LZ4_LIBS) $(OPENSSL_LIBS) $(HWLOC_LIBS) $(PLATFORM_LIBS)
libinternal_la_SOURCES =

include lib/api/Makefile.inc
include lib/base/Makefile.inc
include lib/core/Makefile.inc
include lib/core/publish/Makefile.inc
include lib/core/publish/transfer/Makefile.inc
include lib/core/relay/Makefile.inc
include lib/core/replica/Makefile.inc
include lib/delta/Makefile.inc
include lib/fabric/Makefile.inc
include lib/files/client/Makefile.inc
include lib/files/mirror/Makefile.inc
include lib/files/mirror/download/Makefile.inc
include lib/files/protocol/Makefile.inc
include lib/files/server/Makefile.inc
include lib/files/server/cache/Makefile.inc
include lib/net/Makefile.inc
include lib/net/client/Makefile.inc
include lib/net/server/Makefile.inc
include lib/os/Makefile.inc
include lib/publish/Makefile.inc
include lib/replica/Makefile.inc
include lib/secure/Makefile.inc
include lib/server/Makefile.inc
include lib/share/Makefile.inc
include lib/state/Makefile.inc
include lib/wire/Makefile.inc
if WINDOWS
include lib/os/windows/Makefile.inc
else
include lib/os/posix/Makefile.inc
endif

lib_LTLIBRARIES = libfabsync.la
libfabsync_la_SOURCES =
libfabsync_la_LIBADD = libinternal.la
libfabsync_la_LDFLAGS = -version-number $(LIBRARY_VERSION) -no-undefined
if WINDOWS
libfabsync_la_LDFLAGS += -export-symbols-regex '^fabsync_' -Wc,-static-libgcc
else
libfabsync_la_LDFLAGS += -Wl,--version-script=$(srcdir)/lib/libfabsync.map
endif
EXTRA_libfabsync_la_DEPENDENCIES = lib/libfabsync.map
EXTRA_DIST += lib/libfabsync.map
