if HAVE_CRITERION
check_PROGRAMS += tests/stress-tests tests/faults tests/soak

tests_stress_tests_SOURCES = tests/stress/limits_test.c tests/stress/process_facts.h \
	tests/support/pair.c
tests_stress_tests_CPPFLAGS = $(SUITE_CPPFLAGS)
tests_stress_tests_LDADD = libinternal.la $(SUITE_LIBS)

# It has its own copy of the files that call libfabric, with hooks on those calls.
tests_faults_SOURCES = tests/stress/cycle.c tests/stress/cycle.h tests/stress/dataset_cycle.c \
	tests/stress/fail_in_turn.c tests/stress/file_cycle.c tests/stress/file_faults.c \
	tests/stress/faults.c tests/stress/faults.h tests/stress/fabric_faults.h \
	lib/fabric/domain.c lib/fabric/endpoint.c lib/fabric/endpoint_state.c lib/fabric/fabric.c \
	lib/fabric/operation.c lib/fabric/region.c lib/fabric/wait.c lib/fabric/wait_object.c
tests_faults_CPPFLAGS = $(INTERNAL_CPPFLAGS) -include $(srcdir)/tests/stress/fabric_faults.h
tests_faults_LDADD = libinternal.la
tests_faults_LDFLAGS = -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=strdup \
	-Wl,--wrap=mmap,--wrap=munmap,--wrap=mprotect,--wrap=eventfd,--wrap=socket \
	-Wl,--wrap=pthread_create,--wrap=getaddrinfo \
	-Wl,--wrap=open,--wrap=openat,--wrap=close,--wrap=pread,--wrap=pwrite,--wrap=ftruncate \
	-Wl,--wrap=fdatasync,--wrap=fsync,--wrap=syncfs,--wrap=fstat,--wrap=fstatat,--wrap=fchmod \
	-Wl,--wrap=futimens,--wrap=mkdirat,--wrap=unlinkat,--wrap=renameat,--wrap=realpath \
	-Wl,--wrap=fdopendir,--wrap=readdir,--wrap=inotify_init1,--wrap=inotify_add_watch \
	-Wl,--wrap=lgetxattr,--wrap=fsetxattr

tests_soak_SOURCES = tests/stress/soak.c tests/stress/soak.h tests/stress/soak_host.c \
	tests/stress/soak_ledger.c tests/stress/soak_member.c tests/stress/soak_steady.c \
	tests/stress/soak_takeover.c tests/stress/soak_takeover.h tests/support/checked_reader.c \
	tests/support/checked_reader.h $(CHECKED)
tests_soak_CPPFLAGS = $(INTERNAL_CPPFLAGS)
tests_soak_LDADD = libinternal.la
endif

EXTRA_DIST += tests/stress/packages tests/stress/run
