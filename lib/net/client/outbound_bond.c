/* What each of a client's paths does: it joins the connection, carries messages, is dropped, and
 * comes back. */
#include "net/client/outbound_bond.h"

#include "wire/greeting.h"

#include <stdlib.h>

#define FIRST_BACKOFF (125 * MILLISECOND)
#define LONGEST_BACKOFF (4 * SECOND)
/* A path that is lost sooner than this waits longer each time before it dials again. */
#define STEADY_TIME (10 * SECOND)

struct outbound_bond *fs_outbound_bond_make(struct outbound_path *first,
                                            struct write_targets *targets, struct contact *contact)
{
    struct outbound_bond *bond = calloc(1, sizeof *bond);
    if (bond == NULL)
        return NULL;
    bond->targets = targets;
    bond->contact = contact;
    fs_path_plan_init(&bond->plan, &first->settings->paths, &first->dialer.target);
    fs_mutex_init(&bond->lock);
    fs_condition_init(&bond->has_placed);
    fs_bond_init(&bond->sender,
                 &(struct bond_limits){MESSAGE_ROOM, 0, SEQUENCE_WINDOW, PATH_PATIENCE});
    bond->members[0] = (struct bond_member){bond, first, first->dialer.wakeup};
    bond->member_count = 1;
    fs_member_set_address(&bond->members[0]);
    return bond;
}

void fs_outbound_bond_free(struct outbound_bond *bond)
{
    fs_bond_free(&bond->sender);
    fs_condition_destroy(&bond->has_placed);
    fs_mutex_destroy(&bond->lock);
    free(bond);
}

int fs_outbound_bond_take(struct outbound_bond *bond, struct held_message **held,
                          struct error *error)
{
    fs_lock(&bond->lock);
    *held = fs_reorder_take(&bond->receiver);
    for (size_t i = 0; i < bond->member_count && !reorder_is_backlogged(&bond->receiver); i++)
        if (bond->members[i].is_held_back)
            fs_wakeup_raise(bond->members[i].wakeup);
    int result = *held == NULL ? bond->ending.code : 0;
    if (result != 0)
        *error = bond->ending;
    fs_unlock(&bond->lock);
    return result;
}

/* A path that keeps failing is warned of once. */
void fs_outbound_bond_log(struct outbound_bond *bond)
{
    if (!bond->has_changes || !atomic_exchange(&bond->has_changes, false))
        return;
    for (size_t i = 0; i < bond->member_count; i++) {
        struct bond_member *member = &bond->members[i];
        fs_lock(&bond->lock);
        struct path_status status = member->status;
        bool is_ending = bond->ending.code != 0;
        fs_unlock(&bond->lock);
        int32_t state = status.error.code != 0 ? FABSYNC_STATE_DISCONNECTED : status.phase.state;
        if (is_ending || state == member->logged_state)
            continue;
        member->logged_state = state;
        const struct settings *settings = bond->members[0].path->settings;
        if (state == FABSYNC_STATE_LIVE)
            fs_log(settings, FABSYNC_LOG_INFO, "using the path to %s over %s", status.peer.text,
                   status.provider);
        else if (state == FABSYNC_STATE_DISCONNECTED)
            fs_log(settings, FABSYNC_LOG_WARNING, "going on without the path to %s: %s",
                   status.peer.text, status.error.text);
    }
}

static void wake_owner(const struct bond_member *member)
{
    if (member_index(member) > 0)
        fs_wakeup_raise(member->bond->members[0].wakeup);
}

/* With the lock held. */
static void end_connection(struct bond_member *member, const struct error *why)
{
    if (member->bond->ending.code == 0)
        member->bond->ending = *why;
    wake_owner(member);
}

/* With the lock held. Only a path with nothing to confirm sends a ping. */
static void wake_idle_members(const struct bond_member *member, bool to_ping)
{
    struct outbound_bond *bond = member->bond;
    for (struct bond_member *other = bond->members; other < bond->members + bond->member_count;
         other++) {
        if (other != member && other->is_idle &&
            (!to_ping || other->bond_path.unconfirmed.count == 0)) {
            other->is_idle = false;
            fs_wakeup_raise(other->wakeup);
        }
    }
}

/* With the lock held. */
static void set_status(struct bond_member *member, int32_t state, const struct error *why)
{
    fs_phase_set(&member->status.phase, state);
    member->status.error = *why;
    member->bond->has_changes = true;
    wake_owner(member);
}

void fs_member_set_failure(struct bond_member *member, const struct error *why)
{
    fs_lock(&member->bond->lock);
    set_status(member,
               member->status.provider != NULL ? FABSYNC_STATE_DISCONNECTED
                                               : FABSYNC_STATE_CONNECTING,
               why);
    fs_unlock(&member->bond->lock);
}

/* ---- Joining ---- */

void fs_member_begin(struct bond_member *member)
{
    fs_link_bounce_writes(member->path->link, outbound_path_attempt(member->path)->swaps_keys);
    member->state = MEMBER_MUST_ASK;
    member->counted_writes = 0;
}

static void ask(struct bond_member *member, int64_t now)
{
    const struct outbound_bond *bond = member->bond;
    struct writer message;
    if (!fs_link_compose(member->path->link, &message))
        return;
    SEND_FRAME(&message, FRAME_PATH_OPEN, .path = {bond->id[0], bond->id[1], member_index(member)});
    fs_link_send(member->path->link, message, now);
    member->state = MEMBER_HAS_ASKED;
}

static int check_probe(struct bond_member *member, uint64_t expected, struct error *error)
{
    struct link *link = member->path->link;
    uint8_t probe[PROBE_SIZE] = {0};
    if (fs_link_envelope(link)->length == sizeof probe)
        fs_link_read_bounced(link, probe);
    struct receive_ring ring = {.slot_count = 1, .payload = &(struct reader){probe, sizeof probe}};
    return fs_receive_ring_check_probe(&ring, expected, error);
}

static void discover(struct bond_member *member, struct reader offer)
{
    const struct outbound_path *path = member->path;
    struct path_ends ends = {outbound_path_attempt(path)->address};
    struct interfaces own;
    fs_endpoint_local(fs_link_endpoint(path->link), &ends.local);
    fs_interfaces_list(&own);
    fs_path_plan_discover(&member->bond->plan, &ends, offer, &own);
}

static int on_accept(struct bond_member *member, struct reader *message, int64_t now,
                     struct error *error)
{
    struct outbound_bond *bond = member->bond;
    struct outbound_path *path = member->path;
    struct frame frame;
    int result = fs_frame_take(message, &frame, error);
    if (result <= 0)
        return result;
    if (frame.type != FRAME_PATH_ACCEPT || frame.path.id_low == 0)
        return fs_frame_reject(&frame, "a path was opened", error);
    if (check_probe(member, frame.path.id_low, error) != 0)
        return error->code;
    bool is_new = bond->id[0] == 0;
    if (is_new && path->settings->paths.choice == PATHS_AUTO)
        discover(member, frame.tail);
    path->accept_due = NEVER;
    member->state = MEMBER_JOINED;
    member->joined_at = now;
    fs_lock(&bond->lock);
    if (is_new) {
        bond->id[0] = frame.path.id_low;
        bond->id[1] = frame.path.id_high;
        bond->features = path->handshake.features;
    }
    fs_bond_add_path(&bond->sender, &member->bond_path);
    member->status.provider = outbound_path_attempt(path)->provider->name;
    member->status.meter.marked_at = now;
    set_status(member, FABSYNC_STATE_LIVE, &(struct error){0});
    fs_unlock(&bond->lock);
    return 0;
}

/* ---- Carrying messages ---- */

/* With the lock held, which it gives up while it moves the write. */
static int take_in(struct bond_member *member, struct reader message, struct error *error)
{
    struct outbound_bond *bond = member->bond;
    struct link *link = member->path->link;
    const struct envelope *envelope = fs_link_envelope(link);
    if (envelope->number == 0)
        return fs_frames_reject_unnumbered(&message, error);
    struct held_message *held;
    int result;
    while ((result = fs_reorder_claim(&bond->receiver, envelope->number, message, &held, error)) ==
           CLAIM_CONTESTED)
        fs_condition_wait(&bond->has_placed, &bond->lock, NEVER);
    if (result != CLAIM_GRANTED)
        return MIN(result, 0);
    if (envelope->length > 0) {
        fs_unlock(&bond->lock);
        result = fs_write_targets_place(bond->targets, link, &held->payload, error);
        fs_lock(&bond->lock);
        fs_condition_broadcast(&bond->has_placed);
    }
    held->payload_length = held->payload != NULL ? envelope->length : 0;
    held->is_complete = result == 0 && !fs_link_protection_failed(link);
    if (!held->is_complete)
        fs_reorder_give_up(&bond->receiver, envelope->number);
    return result;
}

/* Takes one message, so that the first path leaves time for the owner's work. Returns true if there
 * was one. */
static bool receive(struct bond_member *member, int64_t now)
{
    struct outbound_bond *bond = member->bond;
    struct reader message;
    struct error error;
    fs_lock(&bond->lock);
    member->is_held_back = reorder_is_backlogged(&bond->receiver);
    bool may_receive = !member->is_held_back && bond->ending.code == 0;
    fs_unlock(&bond->lock);
    if (!may_receive || !fs_link_receive(member->path->link, now, &message))
        return false;
    fs_lock(&bond->lock);
    bool was_ready = reorder_has_next(&bond->receiver);
    int result = take_in(member, message, &error);
    bool is_ready = reorder_has_next(&bond->receiver);
    if (result != 0)
        end_connection(member, &error);
    fs_unlock(&bond->lock);
    if (result != 0)
        return true;
    if (is_ready && (!was_ready || fs_link_envelope(member->path->link)->length > 0))
        wake_owner(member);
    fs_link_release(member->path->link);
    return true;
}

bool fs_member_send(struct bond_member *member, int64_t now)
{
    struct outbound_bond *bond = member->bond;
    struct writer frames;
    bool has_room = member->state == MEMBER_JOINED && fs_link_compose(member->path->link, &frames);
    fs_lock(&bond->lock);
    const struct bond_message *message =
        has_room ? fs_bond_next(&bond->sender, &member->bond_path, now) : NULL;
    member->is_idle = has_room && message == NULL;
    if (!has_room && bond->sender.waiting > 0)
        wake_idle_members(member, false);
    fs_unlock(&bond->lock);
    if (message == NULL)
        return false;
    write_bytes(&frames, message->frames, message->length);
    fs_link_number(member->path->link, message->number);
    fs_link_send(member->path->link, frames, now);
    /* The owner composes no more while a message waits. */
    wake_owner(member);
    return true;
}

/* With the lock held. */
static void count_bytes(struct bond_member *member, int64_t now)
{
    const struct link *link = member->path->link;
    uint64_t messages = outbound_path_bytes(member->path) - member->counted_messages;
    uint64_t writes = fs_link_bounced_bytes(link) - member->counted_writes;
    member->counted_messages += messages;
    member->counted_writes += writes;
    member->bond->bytes += messages;
    fs_meter_set(&member->status.meter, member->status.meter.total + messages + writes, now);
    member->bond->in_flight += fs_link_in_flight(link) - member->in_flight;
    member->in_flight = fs_link_in_flight(link);
}

static void take_confirmations(struct bond_member *member, int64_t now)
{
    struct outbound_bond *bond = member->bond;
    struct link *link = member->path->link;
    fs_lock(&bond->lock);
    count_bytes(member, now);
    contact_note(bond->contact, fs_link_last_heard(link));
    if (bond->sender.messages.count == bond->sender.limits.window)
        wake_owner(member);
    member->bond_path.round_trip = fs_link_round_trip(link);
    fs_bond_confirm(&bond->sender, &member->bond_path, fs_link_confirmed(link), now);
    fs_unlock(&bond->lock);
}

/* Comes after all of the link's messages have been taken, since any may hold a confirmation. */
static bool is_late(struct bond_member *member, int64_t now, int64_t *deadline)
{
    struct outbound_bond *bond = member->bond;
    enum path_health health = PATH_ON_TIME;
    fs_lock(&bond->lock);
    if (!member->is_held_back)
        health = fs_bond_check_path(&bond->sender, &member->bond_path, now, deadline);
    if (health == PATH_OVERDUE)
        wake_idle_members(member, true);
    fs_unlock(&bond->lock);
    return health == PATH_LATE;
}

static int carry(struct bond_member *member, int64_t now, int64_t *deadline, struct error *error)
{
    struct outbound_path *path = member->path;
    bool has_received = receive(member, now);
    take_confirmations(member, now);
    if (has_received) {
        /* The owner's answer to a small message takes the confirmation along. */
        if (member_index(member) == 0 && fs_link_envelope(path->link)->length == 0)
            return 1;
        /* The messages that came before a loss may say why. */
        if (fs_endpoint_state(fs_link_endpoint(path->link)) == ENDPOINT_LOST)
            return 1;
    } else if (is_late(member, now, deadline)) {
        return FAIL(error, FABSYNC_ECONNECTION, LATE_PATH_TEXT);
    }
    bool has_sent = fs_member_send(member, now);
    if (fs_outbound_path_tend(path, now, deadline, error) != 0)
        return error->code;
    return has_received || has_sent;
}

/* Returns 1 if there may be more to do at once, 0 if not, or an error that ends the link. */
static int step_link(struct bond_member *member, int64_t now, int64_t *deadline,
                     struct error *error)
{
    struct outbound_path *path = member->path;
    struct reader message;
    fs_fabric_turn(path->fabric, now);
    if (member->state == MEMBER_MUST_ASK)
        ask(member, now);
    if (member->state == MEMBER_HAS_ASKED && fs_link_receive(path->link, now, &message))
        return on_accept(member, &message, now, error) != 0 ? error->code : 1;
    return member->state == MEMBER_JOINED ? carry(member, now, deadline, error)
                                          : fs_outbound_path_tend(path, now, deadline, error);
}

/* ---- Leaving ---- */

/* With the lock held. */
static void remove_member(struct bond_member *member)
{
    struct outbound_bond *bond = member->bond;
    fs_bond_remove_path(&bond->sender, &member->bond_path);
    bond->in_flight -= member->in_flight;
    member->in_flight = 0;
    member->is_idle = member->is_held_back = false;
    wake_idle_members(member, false);
}

void fs_member_leave(struct bond_member *member, const struct error *why)
{
    fs_lock(&member->bond->lock);
    if (member->state == MEMBER_JOINED) {
        count_bytes(member, fs_now());
        remove_member(member);
        set_status(member, FABSYNC_STATE_DISCONNECTED, why);
    }
    fs_unlock(&member->bond->lock);
    fs_outbound_path_close_link(member->path, why);
    member->state = MEMBER_DIALLING;
    member->backoff = member->redial_at = 0;
}

/* Returns false for the connection's last path, which stays until the connection has ended. */
static bool may_drop(struct bond_member *member, const struct error *why)
{
    struct outbound_bond *bond = member->bond;
    fs_lock(&bond->lock);
    bool has_others = bond->sender.paths.count > 1 && bond->ending.code == 0;
    if (has_others) {
        remove_member(member);
        set_status(member, FABSYNC_STATE_DISCONNECTED, why);
    } else {
        end_connection(member, why);
    }
    fs_unlock(&bond->lock);
    return has_others;
}

/* A link that has carried no more than its probe may lose all long writes. Over RDMA, the dialer
 * then tries tcp. */
static enum attempt_outcome outcome_of(const struct bond_member *member, const struct error *why)
{
    if (member->state == MEMBER_JOINED)
        return member->counted_writes > PROBE_SIZE ? ATTEMPT_WORKED : ATTEMPT_UNPROVEN;
    return why->code == FABSYNC_ENOENT || error_is_lasting(why->code) ? ATTEMPT_REFUSED
                                                                      : ATTEMPT_PROBING;
}

/* It sends no refusal, which would end the whole connection. */
static void drop(struct bond_member *member, const struct error *why, int64_t now)
{
    if (member->state == MEMBER_JOINED && !may_drop(member, why))
        return;
    if (member->state == MEMBER_JOINED && now - member->joined_at >= STEADY_TIME)
        member->backoff = 0;
    fs_outbound_path_close_link(member->path, NULL);
    fs_dialer_on_end(&member->path->dialer, outcome_of(member, why), why);
    fs_outbound_path_reset(member->path);
    member->state = MEMBER_DIALLING;
}

static bool dial(struct bond_member *member, int64_t now, int64_t *deadline)
{
    static const struct error other_server = {
        FABSYNC_ENOENT, "another server answers there; check that all addresses in `paths` lead to "
                        "the same server"};
    struct outbound_path *path = member->path;
    if (now < member->redial_at) {
        *deadline = MIN(*deadline, member->redial_at);
        return false;
    }
    enum dial_step step = fs_outbound_path_dial(path, now, deadline);
    if (step == DIAL_STEP_OPENED && path->handshake.features == member->bond->features)
        fs_member_begin(member);
    else if (step == DIAL_STEP_OPENED)
        drop(member, &other_server, now);
    if (step == DIAL_STEP_ROUND_FAILED) {
        fs_member_set_failure(member, &path->dialer.failure);
        member->backoff = MIN(MAX(2 * member->backoff, FIRST_BACKOFF), LONGEST_BACKOFF);
        member->redial_at = now + member->backoff;
    }
    return step != DIAL_STEP_WAIT;
}

bool fs_member_step(struct bond_member *member, int64_t now, int64_t *deadline)
{
    if (member->state == MEMBER_DIALLING)
        return dial(member, now, deadline);
    struct error error;
    int result = step_link(member, now, deadline, &error);
    if (result < 0)
        drop(member, &error, now);
    return result != 0;
}
