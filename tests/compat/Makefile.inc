if HAVE_CRITERION
check_PROGRAMS += tests/state-folder tests/wire-exchange
tests_state_folder_SOURCES = tests/compat/scene.h tests/compat/state_folder.c
tests_state_folder_LDADD = libfabsync.la
tests_wire_exchange_SOURCES = tests/compat/ends.c tests/compat/ends.h tests/compat/scene.h \
	tests/compat/wire_exchange.c
tests_wire_exchange_CPPFLAGS = $(INTERNAL_CPPFLAGS)
tests_wire_exchange_LDADD = libinternal.la
endif
