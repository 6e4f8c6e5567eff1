fabsync_SOURCES += cli/cat.c cli/ls.c cli/progress.c cli/progress.h cli/pull.c \
	cli/reader.c cli/reader.h cli/serve.c cli/status.c cli/times.c cli/times.h
