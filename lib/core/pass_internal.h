/* What pass.c and span.c share. */
#ifndef FABSYNC_CORE_PASS_INTERNAL_H
#define FABSYNC_CORE_PASS_INTERNAL_H

#include "core/pass.h"

/* The replica has these bytes, or will have them before it sees END. */
void fs_pass_settle(struct pass *pass, struct range range);
/* Moves the cursor to where it should be. Returns false while it has to wait for that. */
bool fs_pass_steer(struct pass *pass);
/* A set knows only whole granules, so a run is cut between two of them. */
struct range fs_pass_cut(const struct pass *pass, struct range run, uint64_t room);
/* Makes a record of a run of the debt, and settles it. */
void fs_pass_pack(struct pass *pass, const struct publisher *publisher, struct range run,
                  struct writer *records);
/* Adds the next span to `records`, and sends them. */
void fs_pass_send_span(struct pass *pass, struct publisher *publisher, const struct supply *supply,
                       struct writer records, struct output *output);

#endif
