/* Adds to, queries and frees the results for a pair of hosts. */
#include "diag/pair/pair.h"

struct path *pair_add_path(struct pair *pair, const struct provider *provider)
{
    struct path *path = &pair->paths[pair->path_count++];
    path->provider = provider;
    path->is_wanted = provider->automatic || pair->plan.options.provider != NULL;
    for (enum pair_operation operation = 0; operation < PAIR_OPERATION_TOTAL; operation++)
        FOR_EACH_END (from)
            path->cells[operation][from] = (struct cell){operation, from};
    return path;
}

const struct cell *first_failure(const struct path *path)
{
    FOR_EACH_CELL (cell, path)
        if (has_failed(cell))
            return cell;
    return NULL;
}

void pair_free(struct pair *pair)
{
    FOR_EACH_END (end) {
        cJSON_Delete(pair->hosts[end].facts);
        cJSON_Delete(pair->hosts[end].counters_after);
        for (size_t i = 0; i < PROVIDER_LIMIT; i++) {
            cJSON_Delete(pair->hosts[end].offers[i]);
            cJSON_Delete(pair->paths[i].hosts[end]);
        }
    }
}
