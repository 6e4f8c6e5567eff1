/* Asks a server for its datasets and their replicas. */
#include "runtime/remote_roster.h"

#include "runtime/remote.h"

#include <stdlib.h>

int fs_remote_roster(fabsync_remote *remote, const char *pattern, struct roster *roster)
{
    /* A pattern that is too long for a request is refused here. */
    struct error error;
    struct pattern *checked;
    int result = fs_pattern_make(pattern, &checked, &error);
    if (result != 0)
        return fs_report(result, &error);
    fs_pattern_free(checked);

    struct query query = {.ask = {.ask = {.verb = VERB_STATUS}, .tail = fs_bytes_of(pattern)},
                          .buffer = malloc(ANSWER_LIMIT),
                          .capacity = ANSWER_LIMIT};
    result = query.buffer != NULL ? fs_remote_ask(remote, &query, NEVER, &error)
                                  : FAIL_NO_MEMORY(&error);
    if (result == 0)
        result = fs_roster_check((struct reader){query.buffer, query.length}, &error);
    if (result == 0)
        *roster = (struct roster){query.buffer, query.length, query.answer.answer.number};
    else
        free(query.buffer);
    return fs_report(result, &error);
}
