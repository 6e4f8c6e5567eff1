libinternal_la_SOURCES += \
	lib/files/mirror/attributes.c lib/files/mirror/attributes.h \
	lib/files/mirror/basis_folder.c lib/files/mirror/basis_folder.h lib/files/mirror/copies.c \
	lib/files/mirror/copies.h lib/files/mirror/delete.c lib/files/mirror/delete.h \
	lib/files/mirror/destination.c lib/files/mirror/destination.h lib/files/mirror/fetch.c \
	lib/files/mirror/fetch.h lib/files/mirror/folders.c lib/files/mirror/folders.h \
	lib/files/mirror/follow.c lib/files/mirror/follow.h lib/files/mirror/items.c \
	lib/files/mirror/label.c \
	lib/files/mirror/label.h lib/files/mirror/plan.c lib/files/mirror/plan.h \
	lib/files/mirror/progress.c lib/files/mirror/progress.h lib/files/mirror/quick_check.c \
	lib/files/mirror/quick_check.h lib/files/mirror/renames.c lib/files/mirror/renames.h \
	lib/files/mirror/task.c lib/files/mirror/task.h lib/files/mirror/workers.c \
	lib/files/mirror/workers.h \
	lib/files/mirror/bandwidth.c lib/files/mirror/bandwidth.h lib/files/mirror/dry_run.c \
	lib/files/mirror/dry_run.h lib/files/mirror/left_out.c lib/files/mirror/left_out.h \
	lib/files/mirror/remove.c lib/files/mirror/remove.h \
	lib/files/mirror/spelling.c lib/files/mirror/spelling.h
