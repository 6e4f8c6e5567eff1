AM_CPPFLAGS = $(PLATFORM_CPPFLAGS) -I$(srcdir)/lib/include
AM_CFLAGS = -std=c11 $(THREAD_FLAGS) $(WARNINGS)
# For code that may see inside the library.
INTERNAL_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/lib -I$(srcdir)/lib/os/$(PLATFORM) \
	$(FABRIC_CFLAGS) $(XXHASH_CFLAGS) $(LZ4_CFLAGS) $(OPENSSL_CFLAGS) $(HWLOC_CFLAGS)
TOOLKIT_CPPFLAGS = $(INTERNAL_CPPFLAGS) -I$(srcdir) $(CJSON_CFLAGS)
TOOLKIT_LIBS = libtoolkit.a libinternal.la $(CJSON_LIBS) -lm

EXTRA_DIST = .ci .clang-format .clang-tidy CONTRIBUTING.md LICENSE README.md \
	bindings docs examples scripts tests
CLEANFILES =
BUILT_SOURCES =

include lib/Makefile.inc

# Reports, measurements and checks: what the tool has beyond the library.
noinst_LIBRARIES = libtoolkit.a
libtoolkit_a_CPPFLAGS = $(TOOLKIT_CPPFLAGS)
libtoolkit_a_SOURCES =

bin_PROGRAMS = fabsync
fabsync_SOURCES =
fabsync_CPPFLAGS = $(TOOLKIT_CPPFLAGS) $(FUSE_CFLAGS)
fabsync_LDADD = $(TOOLKIT_LIBS)

noinst_PROGRAMS = examples/publisher examples/recordings examples/replica examples/standby \
	examples/takeover
examples_publisher_LDADD = libfabsync.la
examples_recordings_LDADD = libfabsync.la
examples_replica_LDADD = libfabsync.la
examples_standby_LDADD = libfabsync.la
examples_takeover_LDADD = libfabsync.la
examples_elected_LDADD = libfabsync.la
examples_epoll_LDADD = libfabsync.la
examples_iocp_LDADD = libfabsync.la
if WINDOWS
noinst_PROGRAMS += examples/iocp
else
noinst_PROGRAMS += examples/elected examples/epoll
endif

include cli/Makefile.inc
include report/Makefile.inc
include report/compare/Makefile.inc
include report/export/Makefile.inc
include system/Makefile.inc
if WINDOWS
include system/windows/Makefile.inc
else
include system/posix/Makefile.inc
endif
include peer/Makefile.inc
include traffic/Makefile.inc
include bench/Makefile.inc
include diag/Makefile.inc
include mount/Makefile.inc
include man/Makefile.inc
include packaging/Makefile.inc
include tests/Makefile.inc
