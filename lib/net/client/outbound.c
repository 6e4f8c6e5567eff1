/* Makes one connection after another, and carries their messages to and from the handler. */
#include "net/client/outbound.h"

#include "net/client/outbound_bond.h"
#include "wire/greeting.h"

#include <stdio.h>
#include <stdlib.h>

void fs_outbound_init(struct outbound *outbound, struct settings *settings,
                      const struct address *server, struct wakeup *wakeup,
                      const struct outbound_handler *handler, void *context)
{
    *outbound = (struct outbound){.settings = settings, .handler = handler, .context = context};
    fs_outbound_path_init(&outbound->path, settings, server, wakeup);
    fs_write_targets_init(&outbound->targets);
    contact_init(&outbound->contact, settings->peer_timeout);
}

int fs_outbound_use_paths(struct outbound *outbound, struct error *error)
{
    if (outbound->settings->paths.choice == PATHS_ONE)
        return 0;
    outbound->bond = fs_outbound_bond_make(&outbound->path, &outbound->targets, &outbound->contact);
    return outbound->bond != NULL ? 0 : FAIL_NO_MEMORY(error);
}

void fs_outbound_free(struct outbound *outbound)
{
    if (outbound->bond != NULL)
        fs_outbound_bond_free(outbound->bond);
    fs_write_targets_free(&outbound->targets);
}

/* ---- A connection begins and ends ---- */

static void begin_handler(struct outbound *outbound)
{
    const struct outbound_path *path = &outbound->path;
    outbound->state = OUTBOUND_AWAITING_ACCEPT;
    outbound->features = path->handshake.features;
    outbound->provider = outbound_path_attempt(path)->provider;
    outbound->swaps_keys = outbound_path_attempt(path)->swaps_keys;
    outbound->bounces = fs_link_bounces(path->link);
    outbound->local = (struct address){0};
    fs_endpoint_local(fs_link_endpoint(path->link), &outbound->local);
    outbound->next_device_check = fs_now() + DEVICE_CHECK_INTERVAL;
    outbound->handler->begin(outbound->context);
}

static void on_opened(struct outbound *outbound)
{
    struct outbound_path *path = &outbound->path;
    uint64_t features = path->handshake.features;
    bool is_sealed = (features & (FEATURE_KEY | FEATURE_CLEAR_BULK)) == FEATURE_KEY;
    outbound->accept_due = path->accept_due;
    contact_begin(&outbound->contact, fs_now());
    if ((features & FEATURE_PATHS) != 0 && outbound->bond != NULL) {
        outbound->state = OUTBOUND_JOINING;
        fs_member_begin(&outbound->bond->members[0]);
        return;
    }
    if (outbound->bond != NULL)
        fs_log(outbound->settings, FABSYNC_LOG_WARNING,
               "%s takes only one path for each client; upgrade its fabsync to use more",
               fs_address_text(&path->dialer.target).text);
    if ((features & FEATURE_PATHS) != 0 && (is_sealed || (features & FEATURE_COMPRESS) != 0))
        fs_link_bounce_writes(path->link, outbound_path_attempt(path)->swaps_keys);
    outbound->is_bonded = false;
    begin_handler(outbound);
}

static void leave_bond(struct outbound_bond *bond, const struct error *why)
{
    fs_path_threads_stop(bond, why);
    fs_member_leave(&bond->members[0], why);
    struct bond_limits limits = bond->sender.limits;
    fs_bond_free(&bond->sender);
    fs_bond_init(&bond->sender, &limits);
    fs_reorder_clear(&bond->receiver);
    fs_write_targets_forget_payloads(bond->targets);
    bond->id[0] = bond->id[1] = 0;
    bond->ending.code = 0;
}

void fs_outbound_disconnect(struct outbound *outbound, const struct error *why)
{
    struct outbound_path *path = &outbound->path;
    bool was_open = path->state == PATH_OPEN;
    if (outbound->bond != NULL)
        leave_bond(outbound->bond, why);
    fs_outbound_path_close_link(path, why);
    if (outbound->state >= OUTBOUND_AWAITING_ACCEPT) {
        enum attempt_outcome outcome = outbound->handler->end(outbound->context, why);
        (was_open ? fs_dialer_on_end : fs_dialer_fail_round)(&path->dialer, outcome, why);
        outbound->addresses_tried = PATH_LIMIT;
    }
    fs_outbound_path_reset(path);
    outbound->state = OUTBOUND_DIALLING;
}

void fs_outbound_set_server(struct outbound *outbound, const struct address *server)
{
    struct dialer *dialer = &outbound->path.dialer;
    fs_dialer_free(dialer);
    fs_dialer_init(dialer, dialer->selection, server, dialer->wakeup);
    if (outbound->bond == NULL)
        return;
    fs_path_plan_init(&outbound->bond->plan, &outbound->settings->paths, server);
    fs_member_set_address(&outbound->bond->members[0]);
}

void fs_outbound_close(struct outbound *outbound)
{
    fs_outbound_disconnect(outbound, &fs_done);
    fs_outbound_path_free(&outbound->path);
}

/* The user has said that the listed addresses lead to the same server, so any of them may make the
 * connection. Returns true if another is to be tried before the failure is reported. */
static bool try_next_address(struct outbound *outbound)
{
    struct outbound_bond *bond = outbound->bond;
    struct dialer *dialer = &outbound->path.dialer;
    if (bond == NULL || outbound->settings->paths.choice != PATHS_LISTED ||
        outbound->addresses_tried == PATH_LIMIT || error_is_lasting(dialer->failure.code))
        return false;
    if (outbound->addresses_tried++ == 0)
        outbound->first_failure = dialer->failure;
    bond->first_address = (bond->first_address + 1) % bond->plan.count;
    fs_member_set_address(&bond->members[0]);
    if (outbound->addresses_tried == bond->plan.count) {
        dialer->failure = outbound->first_failure;
        return false;
    }
    fs_dialer_restart(dialer);
    return true;
}

static bool dial(struct outbound *outbound, int64_t now, int64_t *deadline)
{
    enum dial_step step = fs_outbound_path_dial(&outbound->path, now, deadline);
    if (step == DIAL_STEP_OPENED)
        on_opened(outbound);
    if (step == DIAL_STEP_ROUND_FAILED && !try_next_address(outbound)) {
        outbound->addresses_tried = 0;
        if (outbound->bond != NULL)
            fs_member_set_failure(&outbound->bond->members[0], &outbound->path.dialer.failure);
        outbound->handler->round_failed(outbound->context, &outbound->path.dialer.failure);
    }
    return step != DIAL_STEP_WAIT;
}

static bool join(struct outbound *outbound, int64_t now, int64_t *deadline)
{
    struct bond_member *first = &outbound->bond->members[0];
    bool is_busy = fs_member_step(first, now, deadline);
    if (first->state == MEMBER_DIALLING)
        outbound->state = OUTBOUND_DIALLING;
    if (first->state == MEMBER_JOINED) {
        outbound->is_bonded = true;
        fs_path_threads_start(outbound->bond);
        begin_handler(outbound);
    }
    return is_busy;
}

/* This check needs no deadline of its own, since heartbeats wake the thread often enough. */
static bool should_move_to_rdma(struct outbound *outbound, int64_t now)
{
    const struct outbound_path *path = &outbound->path;
    struct selection *selection = &outbound->settings->selection;
    if (path->state != PATH_OPEN || outbound_path_attempt(path)->provider->rdma ||
        outbound->handler->may_reconnect == NULL)
        return false;
    if (now >= outbound->next_device_check) {
        fs_selection_refresh(selection);
        outbound->next_device_check = now + DEVICE_CHECK_INTERVAL;
    }
    return selection->devices.gains != path->dialer.gains &&
           outbound->handler->may_reconnect(outbound->context);
}

/* ---- Messages ---- */

static int deliver(struct outbound *outbound, struct reader message, uint8_t *payload,
                   size_t payload_length, int64_t now, struct error *error)
{
    outbound->payload = (struct reader){payload, payload != NULL ? payload_length : 0};
    int result = outbound->handler->receive(outbound->context, &message, now, error);
    outbound->payload = (struct reader){0};
    fs_write_targets_recycle(&outbound->targets, payload);
    return result;
}

/* Returns 1 if it took a message, 0 if there is none, or an error. */
static int receive_alone(struct outbound *outbound, int64_t now, struct error *error)
{
    struct link *link = outbound->path.link;
    struct reader message;
    uint8_t *payload;
    if (!fs_link_receive(link, now, &message))
        return 0;
    size_t length = fs_link_envelope(link)->length;
    int result = fs_write_targets_place(&outbound->targets, link, &payload, error);
    if (result != 0 || fs_link_protection_failed(link))
        return result;
    result = deliver(outbound, message, payload, length, now, error);
    if (length > 0)
        fs_link_release(link);
    return result != 0 ? result : 1;
}

/* Returns 1 if it sent a message, 0 if not, or an error. */
static int send_alone(struct outbound *outbound, int64_t now, struct error *error)
{
    struct writer message;
    bool has_room = fs_link_compose(outbound->path.link, &message);
    int result =
        outbound->handler->compose(outbound->context, has_room ? &message : NULL, now, error);
    if (result != 0)
        return result;
    bool has_sent = fs_link_send(outbound->path.link, message, now);
    fs_link_return_credits(outbound->path.link, now);
    return has_sent;
}

static int receive_bonded(struct outbound *outbound, int64_t now, struct error *error)
{
    struct held_message *held;
    int result = fs_outbound_bond_take(outbound->bond, &held, error);
    if (held == NULL)
        return result;
    result = deliver(outbound, (struct reader){held->frames, held->length}, held->payload,
                     held->payload_length, now, error);
    free(held);
    return result != 0 ? result : 1;
}

static int send_bonded(struct outbound *outbound, int64_t now, struct error *error)
{
    struct outbound_bond *bond = outbound->bond;
    struct output output = {0};
    fs_lock(&bond->lock);
    bool has_room = fs_bond_draft(&bond->sender, &output);
    fs_unlock(&bond->lock);
    int result = outbound->handler->compose(outbound->context, has_room ? &output.message : NULL,
                                            now, error);
    if (result != 0 || !has_room || output.message.left == MESSAGE_ROOM)
        return result;
    fs_lock(&bond->lock);
    fs_bond_submit(&bond->sender, &output);
    fs_unlock(&bond->lock);
    fs_member_send(&bond->members[0], now);
    return 1;
}

/* It sends after each message, so that a freed slot or a grant is on its way while the rest is
 * read. Other paths may keep bringing more, hence the limit. Returns 1 if there may be more to do
 * at once, 0 if not, or an error. */
static int carry_messages(struct outbound *outbound, int64_t now, struct error *error)
{
    bool is_bonded = outbound->is_bonded;
    bool has_sent = false;
    for (size_t left = is_bonded ? REORDER_BACKLOG : SIZE_MAX; left > 0; left--) {
        int received = (is_bonded ? receive_bonded : receive_alone)(outbound, now, error);
        int sent =
            received < 0 ? received : (is_bonded ? send_bonded : send_alone)(outbound, now, error);
        if (sent < 0)
            return sent;
        has_sent |= sent > 0;
        if (received == 0)
            return has_sent;
    }
    return 1;
}

static int step_alone(struct outbound *outbound, int64_t now, int64_t *deadline,
                      struct error *error)
{
    fs_fabric_turn(outbound->path.fabric, now);
    int result = carry_messages(outbound, now, error);
    contact_note(&outbound->contact, fs_link_last_heard(outbound->path.link));
    if (result < 0 || fs_outbound_path_tend(&outbound->path, now, deadline, error) != 0)
        return error->code;
    return result;
}

static int step_bonded(struct outbound *outbound, int64_t now, int64_t *deadline,
                       struct error *error)
{
    bool is_busy = fs_member_step(&outbound->bond->members[0], now, deadline);
    int result = carry_messages(outbound, now, error);
    if (result < 0)
        return result;
    fs_outbound_bond_log(outbound->bond);
    if (now >= outbound->accept_due)
        return FAIL(error, FABSYNC_ECONNECTION, UNANSWERED_TEXT);
    *deadline = MIN(*deadline, outbound->accept_due);
    return is_busy || result > 0;
}

bool fs_outbound_step(struct outbound *outbound, int64_t now, int64_t *deadline)
{
    static const struct error moving = {FABSYNC_ECLOSED,
                                        "an RDMA port has come up, so the client connects again"};
    if (outbound->state == OUTBOUND_DIALLING)
        return dial(outbound, now, deadline);
    if (outbound->state == OUTBOUND_JOINING)
        return join(outbound, now, deadline);
    if (should_move_to_rdma(outbound, now)) {
        fs_outbound_disconnect(outbound, &moving);
        outbound->addresses_tried = 0;
        fs_dialer_restart(&outbound->path.dialer);
        return true;
    }
    struct error error;
    int result = (outbound->is_bonded ? step_bonded : step_alone)(outbound, now, deadline, &error);
    if (result < 0)
        fs_outbound_disconnect(outbound, &error);
    return result != 0;
}

void fs_outbound_wait(struct outbound *outbound, struct outbound *other, int64_t deadline)
{
    struct fabric *fabrics[2] = {outbound->path.fabric};
    size_t count = outbound->path.fabric != NULL;
    if (other != NULL && other->path.fabric != NULL)
        fabrics[count++] = other->path.fabric;
    fs_fabric_wait(fabrics, count, outbound->path.dialer.wakeup, deadline);
}

/* ---- For the handler ---- */

static struct grant grant_for_peer(const struct outbound *outbound, struct grant grant)
{
    if (outbound->swaps_keys)
        grant.key = fs_region_swap_key(fs_link_endpoint(outbound->path.link), grant.key);
    return grant;
}

struct receive_ring fs_outbound_ring(const struct outbound *outbound)
{
    if (outbound->bounces)
        return (struct receive_ring){
            NULL, SLOT_SIZE, PAYLOAD_LIMIT, {.key = PAYLOAD_KEY}, &outbound->payload};
    struct grant grant;
    const uint8_t *slots = fs_link_ring(outbound->path.link, &grant);
    return (struct receive_ring){slots, SLOT_SIZE, RING_SLOTS, grant_for_peer(outbound, grant)};
}

static void *grant_window(void *context, void *bytes, size_t length, struct grant *grant)
{
    struct outbound *outbound = context;
    if ((outbound->features & FEATURE_COMPRESS) != 0)
        return NULL;
    if (outbound->bounces)
        return fs_write_targets_grant(&outbound->targets, bytes, length, grant);
    struct region *region = fs_link_grant(outbound->path.link, bytes, length, grant);
    if (region != NULL)
        *grant = grant_for_peer(outbound, *grant);
    return region;
}

static void revoke_window(void *context, void *handle)
{
    struct outbound *outbound = context;
    if (outbound->bounces)
        fs_write_targets_revoke(&outbound->targets, handle);
    else
        fs_region_close(handle);
}

static uint64_t in_flight(void *context)
{
    const struct outbound *outbound = context;
    return outbound->is_bonded ? outbound->bond->in_flight : fs_link_in_flight(outbound->path.link);
}

struct granter fs_outbound_granter(struct outbound *outbound)
{
    return (struct granter){outbound, grant_window, revoke_window, in_flight};
}

void fs_outbound_note_accepted(struct outbound *outbound)
{
    if (outbound->state == OUTBOUND_ACCEPTED)
        return;
    outbound->state = OUTBOUND_ACCEPTED;
    outbound->accept_due = NEVER;
    if (!outbound->is_bonded)
        outbound->path.accept_due = NEVER;
    char reason[sizeof outbound->path.dialer.reason];
    const struct provider *provider = fs_outbound_provider(outbound, reason, sizeof reason);
    fs_log(outbound->settings, FABSYNC_LOG_INFO, "connected to %s%s over %s (%s)",
           outbound->handler->peer_prefix, fs_address_text(&outbound->path.dialer.target).text,
           provider->name, reason);
}

uint64_t fs_outbound_bytes(const struct outbound *outbound)
{
    const struct outbound_bond *bond = outbound->bond;
    uint64_t first = outbound_path_bytes(&outbound->path);
    return bond != NULL ? bond->bytes + first - bond->members[0].counted_messages : first;
}

const struct provider *fs_outbound_provider(const struct outbound *outbound, char *reason,
                                            size_t size)
{
    (void)snprintf(reason, size, "%.470s%s", outbound->path.dialer.reason,
                   outbound->swaps_keys ? "; memory keys go byte-swapped" : "");
    return outbound->provider;
}

bool fs_outbound_path_status(struct outbound *outbound, size_t index, fabsync_status *status)
{
    struct outbound_bond *bond = outbound->bond;
    if (!outbound->is_bonded)
        return fs_status_narrow_to_only_path(index, status);
    fs_lock(&bond->lock);
    bool is_found = index < bond->member_count;
    if (is_found)
        *status = fs_status_of_path(&bond->members[index].status);
    fs_unlock(&bond->lock);
    return is_found;
}
