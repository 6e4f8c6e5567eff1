/* Causes that are a field in the wrong byte order, and what rules each of them out. */
#include "diag/pair/judge/judge.h"

static const struct {
    const char *key;
    const char *fields;
} byte_orders[BYTE_ORDER_TOTAL] = {
    [0] = {"as_given"},
    [SWAP_KEY] = {"key_swapped", "memory key"},
    [SWAP_ADDRESS] = {"address_swapped", "address"},
    [SWAP_KEY | SWAP_ADDRESS] = {"both_swapped", "memory key and address"},
};

static size_t count_passed(const struct path *path, enum pair_operation operation)
{
    return (size_t)has_passed(&path->cells[operation][END_LOCAL]) +
           has_passed(&path->cells[operation][END_PEER]);
}

static const char *ways(size_t directions)
{
    return directions == END_TOTAL ? "both ways" : "in the direction that works";
}

/* ---- Ports ---- */

bool is_port_order(const struct symptom *symptom)
{
    return symptom->cell->operation == PAIR_CONNECT && was_lost(symptom->cell) &&
           symptom->path->swapped_port_works;
}

void explain_port_order(const struct symptom *symptom, struct finding *finding)
{
    uint16_t port = symptom->cell->port;
    append_summary(finding,
                   "Over %s, a connection to port %u reaches port %u, which has its bytes swapped.",
                   symptom->path->provider->name, port, __builtin_bswap16(port));
    json_add_text(finding->evidence, "field", "port");
    advise(finding, "One host's driver or libfabric leaves out a conversion; update both. Until "
                    "then, use a port that reads the same either way, such as 7453.");
}

void rule_out_port_order(const struct pair *pair, const struct path *path, struct finding *finding)
{
    (void)pair;
    size_t directions = count_passed(path, PAIR_CONNECT);
    if (directions > 0)
        conclude(finding, OUTCOME_PASS, "Connections reach the port that they name, %s.",
                 ways(directions));
    else if (path->port_was_swapped)
        conclude(finding, OUTCOME_PASS, "Connecting fails with the port in either byte order.");
    else
        conclude(finding, OUTCOME_SKIP, "No connection could be attempted.");
}

/* ---- Connection data and payload ---- */

bool is_data_order(const struct symptom *symptom)
{
    return symptom->cell->failure.swapped_width != 0;
}

void explain_data_order(const struct symptom *symptom, struct finding *finding)
{
    bool is_token = symptom->cell->operation == PAIR_CONNECTION_DATA;
    describe_failure(finding, symptom->path, symptom->cell, "has its byte order changed");
    json_add_text(finding->evidence, "field", is_token ? "connection data" : "payload");
    json_add_count(finding->evidence, "word_size", symptom->cell->failure.swapped_width);
    advise(finding, "A driver converts bytes that it should only carry. Update the driver and "
                    "firmware of both hosts.");
}

void rule_out_data_order(const struct pair *pair, const struct path *path, struct finding *finding)
{
    (void)pair;
    size_t tokens = count_passed(path, PAIR_CONNECTION_DATA);
    size_t messages = count_passed(path, PAIR_SEND);
    if (tokens + messages == 0) {
        conclude(finding, OUTCOME_SKIP, "Neither connection data nor a message arrived intact.");
        return;
    }
    finding->outcome = OUTCOME_PASS;
    if (tokens > 0)
        append_summary(finding, "Connection data keeps its byte order, %s.%s", ways(tokens),
                       messages > 0 ? " " : "");
    if (messages > 0)
        append_summary(finding, "Messages keep their byte order, %s.", ways(messages));
}

/* ---- The key and address of an RMA operation ---- */

/* The byte order that makes a failing operation work. It is 0 if the order in use works, or the
 * order as given, or none. */
static size_t working_byte_order(const struct path *path, enum end granting)
{
    const struct byte_orders *tried = &path->byte_orders[granting];
    if (!tried->were_tried || tried->works[byte_order_in_use(path, granting)])
        return 0;
    for (size_t order = 0; order < BYTE_ORDER_TOTAL; order++)
        if (tried->works[order])
            return order;
    return 0;
}

static void cite_byte_orders(const struct path *path, struct finding *finding)
{
    FOR_EACH_END (end) {
        if (!path->byte_orders[end].were_tried)
            continue;
        cJSON *tried = json_add_object(finding->evidence, phrase("%s_memory", end_key(end)).text);
        for (size_t order = 0; order < BYTE_ORDER_TOTAL; order++)
            json_add_bool(tried, byte_orders[order].key, path->byte_orders[end].works[order]);
    }
}

bool is_rma_order(const struct symptom *symptom)
{
    const struct cell *cell = symptom->cell;
    return (cell->operation == PAIR_WRITE || cell->operation == PAIR_READ) &&
           working_byte_order(symptom->path, cell_granter(cell)) != 0;
}

void explain_rma_order(const struct symptom *symptom, struct finding *finding)
{
    const struct path *path = symptom->path;
    enum end end = cell_granter(symptom->cell);
    size_t order = working_byte_order(path, end);
    bool is_mutual = working_byte_order(path, other_end(end)) == order;
    append_summary(
        finding,
        "Over %s, RMA on the memory of %s fails with the %s as given, and works with the bytes "
        "swapped.",
        path->provider->name, is_mutual ? "either host" : end_words(end),
        byte_orders[order].fields);
    json_add_text(finding->evidence, "field", byte_orders[order].fields);
    cite_byte_orders(path, finding);
    advise(finding,
           "The two drivers disagree on that order; update both. Until then, your own programs "
           "must swap the %s that they get from the other host.",
           byte_orders[order].fields);
}

/* This is not a fault: NetworkDirect's keys are in network byte order, and libfabric does not
 * convert them. */
static void describe_swapped_keys(const struct path *path, struct finding *finding)
{
    enum end end = path->swaps_keys[END_LOCAL] ? END_LOCAL : END_PEER;
    const char *owner = path->swaps_keys[other_end(end)] ? "either host" : end_words(end);
    conclude(finding, OUTCOME_PASS,
             "Over %s, RMA on the memory of %s works only with the bytes of the memory key "
             "swapped. That is normal between Linux and Windows, where keys are in network byte "
             "order. fabsync swaps them by itself, and did so in these tests.",
             path->provider->name, owner);
    json_add_text(finding->evidence, "field", byte_orders[SWAP_KEY].fields);
    advise(finding,
           "Nothing, for fabsync. Other programs must swap the bytes of each key for the memory of "
           "%s before they use it.",
           owner);
}

void rule_out_rma_order(const struct pair *pair, const struct path *path, struct finding *finding)
{
    (void)pair;
    cite_byte_orders(path, finding);
    if (swaps_any_keys(path)) {
        describe_swapped_keys(path, finding);
        return;
    }
    FOR_EACH_END (end) {
        const struct byte_orders *tried = &path->byte_orders[end];
        if (!tried->were_tried)
            continue;
        bool has_other = tried->works[SWAP_KEY] || tried->works[SWAP_ADDRESS];
        finding->outcome = OUTCOME_PASS;
        append_summary(finding, "%sRMA on the memory of %s %s.",
                       finding->summary[0] != '\0' ? " " : "", end_words(end),
                       !tried->works[0] ? "fails with the key and address in any order"
                       : has_other      ? "works with the key and address as given"
                                   : "works with the key and address as given, and not swapped");
    }
    if (finding->summary[0] == '\0')
        conclude(finding, OUTCOME_SKIP, "No RMA operation could be tried in both orders.");
}
