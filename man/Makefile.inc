# The man pages are made from fabsync.h and the tool's --help, so that each fact is written once.
# The templates beside this file add what those do not say.
MANUAL_DATE = 2026-12-31
CALL_PAGES = man/fabsync.3 man/fabsync_connect.3 man/fabsync_events.3 man/fabsync_listen.3 \
	man/fabsync_options.3 man/fabsync_status.3 man/fabsync_strerror.3 man/fabsync_subscribe.3
MAKE_PAGE = $(AWK) -v version=$(VERSION) -v date=$(MANUAL_DATE) -v manual='$(manualdir)' \
	-f $(srcdir)/man/text.awk
FROM_HEADER = -f $(srcdir)/man/calls.awk $(srcdir)/lib/include/fabsync.h

manualdir = $(docdir)/docs
examplesdir = $(docdir)/examples
completiondir = $(datadir)/bash-completion/completions

EXTRA_DIST += man
CLEANFILES += man/fabsync.1 $(CALL_PAGES)

if !WINDOWS
dist_completion_DATA = cli/completion/fabsync
nodist_man3_MANS = $(CALL_PAGES)
LINKED_PAGES = $(CALL_PAGES)
if !CROSS_COMPILING
nodist_man1_MANS = man/fabsync.1
endif
endif

$(CALL_PAGES): $(srcdir)/lib/include/fabsync.h $(CALL_PAGES:%=$(srcdir)/%.in) \
		$(srcdir)/man/calls.awk $(srcdir)/man/text.awk Makefile
	$(AM_V_GEN)$(MKDIR_P) man && $(MAKE_PAGE) -v page=$(@F) $(FROM_HEADER) $(srcdir)/man/$(@F).in >$@.new && mv $@.new $@

man/fabsync.1: fabsync$(EXEEXT) $(srcdir)/man/fabsync.1.in $(srcdir)/man/commands.awk \
		$(srcdir)/man/text.awk Makefile
	$(AM_V_GEN)$(MKDIR_P) man && $(MAKE_PAGE) -v page=$(@F) -v tool=./fabsync$(EXEEXT) \
		-f $(srcdir)/man/commands.awk $(srcdir)/man/fabsync.1.in >$@.new && mv $@.new $@

# Each call and type is a link to its page.
FOR_EACH_LINK = for page in $(LINKED_PAGES:man/%=%) ''; do test -z "$$page" || \
	for link in $$($(MAKE_PAGE) -v page=$$page -v links=1 $(FROM_HEADER) $(srcdir)/man/$$page.in); do

install-data-hook:
	$(FOR_EACH_LINK) ln -sf $$page '$(DESTDIR)$(mandir)/man3/'$$link || exit; done; done
	$(MKDIR_P) '$(DESTDIR)$(manualdir)/plots' '$(DESTDIR)$(examplesdir)'
	$(INSTALL_DATA) $(srcdir)/docs/*.md '$(DESTDIR)$(manualdir)'
	find $(srcdir)/docs -name '*.svg' -exec $(INSTALL_DATA) {} '$(DESTDIR)$(manualdir)/plots' \;
	for kind in c cpp cs py; do $(INSTALL_DATA) $(srcdir)/examples/*.$$kind '$(DESTDIR)$(examplesdir)' || exit; done

uninstall-local: uninstall-manual
uninstall-manual:
	$(FOR_EACH_LINK) rm -f '$(DESTDIR)$(mandir)/man3/'$$link; done; done
	for file in $(srcdir)/docs/*.md $(srcdir)/docs/plots/*.svg; do \
		rm -f '$(DESTDIR)$(manualdir)/'"$${file#$(srcdir)/docs/}"; \
	done
	for file in $(srcdir)/examples/*.*; do rm -f '$(DESTDIR)$(examplesdir)/'"$${file##*/}"; done
.PHONY: uninstall-manual
