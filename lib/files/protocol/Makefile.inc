libinternal_la_SOURCES += \
	lib/files/protocol/append.c lib/files/protocol/append.h \
	lib/files/protocol/batch.c lib/files/protocol/batch.h lib/files/protocol/block_hashes.c \
	lib/files/protocol/block_hashes.h lib/files/protocol/listing.c \
	lib/files/protocol/listing.h lib/files/protocol/name.c lib/files/protocol/name.h \
	lib/files/protocol/origins.c lib/files/protocol/origins.h lib/files/protocol/patch.c \
	lib/files/protocol/patch.h lib/files/protocol/pattern.c lib/files/protocol/pattern.h \
	lib/files/protocol/protocol.h lib/files/protocol/ranges.c lib/files/protocol/ranges.h \
	lib/files/protocol/status_rows.c lib/files/protocol/status_rows.h \
	lib/files/protocol/zeros.c lib/files/protocol/zeros.h
