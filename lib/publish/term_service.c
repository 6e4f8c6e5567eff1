/* Tells a replica with a list of sources which term this server publishes under a name, and tells
 * the dataset which term the replica has seen. The connection outlasts any one dataset. */
#include "publish/term_service.h"

#include "publish/dataset_table.h"
#include "publish/dataset_term.h"

#include <stdlib.h>

struct term_client {
    struct term heard;       /* from the replica */
    uint64_t conflicts_with; /* the number of the dataset in whose `conflicts` it counts, or 0 */
    bool has_told;
    struct frame told;
    size_t name_length;
    char name[];
};

static struct dataset_table *table_of(const struct inbound *inbound)
{
    return server_context(inbound->server, &fs_term_service);
}

static int begin(struct inbound *inbound, const struct frame *request, int64_t now,
                 struct error *error)
{
    (void)now;
    struct reader name = request->tail;
    if (fs_name_check((const char *)name.at, name.left, error) != 0)
        return fs_frame_reject(request, "that is no name", error);
    struct term_client *client = calloc(1, sizeof *client + name.left);
    if (client == NULL)
        return FAIL_NO_MEMORY(error);
    client->name_length = name.left;
    memcpy(client->name, name.at, name.left);
    inbound->service_state = client;
    fs_inbound_mark_light(inbound);
    fs_inbound_listen(inbound, &table_of(inbound)->trigger);
    return 0;
}

static int receive(struct inbound *inbound, struct reader *message, int64_t now,
                   struct error *error)
{
    (void)now;
    struct term_client *client = inbound->service_state;
    struct frame frame;
    int result;
    while ((result = fs_frame_take(message, &frame, error)) > 0) {
        if (frame.type != FRAME_TERM)
            return fs_frame_reject(&frame, "a client that watches a term does not send that",
                                   error);
        client->heard = (struct term){frame.term.number, frame.term.epoch};
    }
    return result;
}

/* With the dataset's lock held. `warning` gets a code if there is something new to log. */
static void pass_on_term(struct term_client *client, fabsync_dataset *dataset,
                         struct error *warning)
{
    size_t before = dataset->conflicts;
    bool conflicts = publisher_hear_term(&dataset->publisher, client->heard);
    dataset->conflicts -= client->conflicts_with == dataset->number;
    dataset->conflicts += conflicts;
    client->conflicts_with = conflicts ? dataset->number : 0;
    if (!fs_dataset_check_deposed(dataset, warning) && before == 0 && conflicts)
        fs_dataset_explain_conflict(dataset, warning);
}

/* Returns the TERM that describes the dataset now. */
static struct frame exchange_terms(struct inbound *inbound)
{
    struct dataset_table *table = table_of(inbound);
    struct term_client *client = inbound->service_state;
    struct frame frame = {FRAME_TERM};
    struct error warning;
    warning.code = 0;
    fs_lock(&table->lock);
    fabsync_dataset *dataset = fs_dataset_find(table, client->name, client->name_length);
    if (dataset != NULL) {
        fs_lock(&dataset->lock);
        pass_on_term(client, dataset, &warning);
        frame = publisher_term_frame(&dataset->publisher);
        fs_unlock(&dataset->lock);
    }
    fs_unlock(&table->lock);
    if (warning.code != 0)
        fs_log(&inbound->server->settings, FABSYNC_LOG_WARNING, "%s (heard from %s)", warning.text,
               inbound->peer.text);
    return frame;
}

static int send_next(struct inbound *inbound, struct opportunity *opportunity, struct error *error)
{
    (void)error;
    struct term_client *client = inbound->service_state;
    struct frame frame = exchange_terms(inbound);
    bool has_changed =
        !client->has_told || memcmp(&frame.term, &client->told.term, sizeof frame.term) != 0;
    if (opportunity->output == NULL || !has_changed)
        return 0;
    fs_frame_write(&opportunity->output->message, &frame);
    client->told = frame;
    client->has_told = true;
    return 0;
}

static void end(struct inbound *inbound, const struct error *why)
{
    struct term_client *client = inbound->service_state;
    /* Its last term still counts, but a conflict lasts only while a replica reports it. */
    client->heard.epoch = 0;
    exchange_terms(inbound);
    fs_log(&inbound->server->settings, FABSYNC_LOG_DEBUG, "%s no longer watches a term: %s",
           inbound->peer.text, why->text);
    free(client);
}

const struct service fs_term_service = {FRAME_TERM_WATCH, begin, receive, send_next, end};
