/* The driver's part of the scenario "takeover": it wires the hosts together, decides who publishes,
 * and waits for them to agree. Each host has a network namespace with two links, on two bridges. */
#include "soak_takeover.h"

#include "os/os.h"

#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <unistd.h>

#define LINKS 2
/* So slow that many faults come in the middle of an update. */
#define SHAPING "tbf rate 100mbit burst 128k limit 2m"
#define ELECTIONS_BEFORE_REBOOT 200

struct cluster *cluster;

static const char *const count_names[COUNT_KINDS] = {
    [COUNT_COMMITS] = "commits",
    [COUNT_PRIVATE_VIEWS] = "views verified by hosts",
    [COUNT_SHARED_VIEWS] = "views verified by readers of shared copies",
    [COUNT_RESTORES] = "versions restored from state folders",
    [COUNT_ADOPTIONS] = "shared copies taken over by a new owner",
    [COUNT_MOVES] = "updates of moved bytes that cost under a tenth of the dataset",
    [COUNT_BYTES_SAVED] = "bytes that those updates did not send",
    [COUNT_STRIPED] = "subscriptions with bulk data on several paths",
    [COUNT_VIEWS_WITHOUT_A_PATH] = "views that came while a path was down",
    [COUNT_TAKEOVERS_FROM_THE_DEAD] = "takeovers from a publisher that had ended",
    [COUNT_TAKEOVERS_FROM_THE_LIVING] = "takeovers from one that was stopped or cut off",
    [COUNT_TAKEOVERS_WITH_READERS] = "takeovers by an owner that had readers",
    [COUNT_DEPOSED] = "publishers that learned that they were deposed",
    [COUNT_RETURNS] = "former publishers that came back as replicas",
};

static int namespaces[HOSTS];
static int cut_link[HOSTS];
static int leader = FIRST_PUBLISHER; /* has the highest term, though it may have ended */
static uint64_t term = 1;

static int open_namespace(void)
{
    int file = open("/proc/self/ns/net", O_RDONLY); /* NOLINT(android-cloexec-open): ip needs it */
    if (file < 0)
        fail("cannot open the network namespace");
    return file;
}

static void add_host(int host, int bridges)
{
    if (unshare(CLONE_NEWNET) != 0)
        fail("cannot make a network namespace");
    namespaces[host] = open_namespace();
    shell("ip link set lo up");
    for (int link = 1; link <= LINKS; link++)
        shell(
            "dev=eth%d && ip link add $dev up type veth peer name port%d-%d netns /proc/self/fd/%d"
            " && ip address add " HOST_ADDRESS
            "/24 dev $dev && tc qdisc add dev $dev root " SHAPING,
            link, link, host, bridges, link, host + 1);
    if (setns(bridges, CLONE_NEWNET) != 0)
        fail("cannot return to the network namespace");
    for (int link = 1; link <= LINKS; link++)
        shell("ip link set port%d-%d master bridge%d up", link, host, link);
}

static void set_up(void)
{
    /* Otherwise glibc keeps tens of MiB of freed buffers, which would look like a leak. */
    mallopt(M_MMAP_THRESHOLD, 128 * KIB);
    cluster = shared_memory(sizeof *cluster);
    cluster->promoting_term = term;
    if (unshare(CLONE_NEWNS) != 0 || mount("none", "/", "none", MS_REC | MS_PRIVATE, NULL) != 0 ||
        mount("soak", "/dev/shm", "tmpfs", 0, NULL) != 0)
        fail("cannot mount a /dev/shm of its own");
    for (int link = 1; link <= LINKS; link++)
        shell("ip link add bridge%d up type bridge", link);
    int bridges = open_namespace();
    for (int host = 0; host < HOSTS; host++)
        add_host(host, bridges);
}

static void run_member(int number, uint64_t seed)
{
    if (number >= HOSTS) {
        be_reader(number, seed);
        return;
    }
    require(setns(namespaces[number], CLONE_NEWNET) == 0, "a host cannot enter its namespace");
    be_host(number, seed);
}

static int choose_victim(enum fault fault)
{
    int kind = choose(0, 2);
    if (kind == 0)
        return leader;
    return choose(0, (kind == 1 || fault > FAULT_STOP ? HOSTS : MEMBERS) - 1);
}

/* The host's own link stays up, so it learns of the cut only by silence. */
static void set_cut(int host, enum fault fault, bool is_cut)
{
    cut_link[host] = is_cut ? choose(1, LINKS) : cut_link[host];
    for (int link = 1; link <= LINKS; link++) {
        if (fault == FAULT_CUT_LINK && link != cut_link[host])
            continue;
        if (is_cut)
            shell("ip link set port%d-%d nomaster", link, host);
        else
            shell("ip link set port%d-%d master bridge%d", link, host, link);
    }
}

static bool publishes(int host)
{
    return cluster->hosts[host].published_term != 0;
}

static int count_publishers(void)
{
    int count = 0;
    for (int host = 0; host < HOSTS; host++)
        count += publishes(host);
    return count;
}

/* It refuses if it has no version, or if a stopped reader holds a view. */
static bool try_to_promote(int host)
{
    int64_t deadline = fs_now() + PATIENCE;
    cluster->promoting_term = term + 1;
    cluster->hosts[host].order = term + 1;
    while (cluster->hosts[host].order != 0)
        check_patience(deadline, "host %d does not answer the order to publish", host);
    return publishes(host);
}

/* Any host may win, however stale its copy. One must stay a replica, because only replicas tell
 * a publisher that it is deposed. */
static void elect(void)
{
    enum count count =
        publishes(leader) ? COUNT_TAKEOVERS_FROM_THE_LIVING : COUNT_TAKEOVERS_FROM_THE_DEAD;
    int first = choose(0, HOSTS - 1);
    for (int i = 0; i < HOSTS && count_publishers() < HOSTS - 1; i++) {
        int host = (first + i) % HOSTS;
        if (is_struck(host) || publishes(host) || !try_to_promote(host))
            continue;
        leader = host;
        term++;
        cluster->counts[count]++;
        return;
    }
}

static void after_fault(int number, enum fault fault)
{
    if (number >= HOSTS)
        return;
    bool has_ended = fault <= FAULT_RESTART || fault == FAULT_REBOOT;
    if (has_ended)
        cluster->hosts[number].published_term = 0;
    if (fault == FAULT_REBOOT) {
        for (int reader = number + HOSTS; reader < MEMBERS; reader += HOSTS)
            strike(reader, FAULT_KILL);
        shell("rm -rf /dev/shm/fabsync." SHARE_NAME, number);
    }
    /* The cut must last until its path is dropped, or the other path would never be alone. */
    if (fault == FAULT_CUT_LINK)
        usleep(PEER_TIMEOUT_MS * 1000);
    /* Otherwise a dead publisher is replaced only once it is back, and may win again. */
    if (number == leader && choose(0, has_ended ? 3 : 1) != 0)
        elect();
}

/* An owner whose readers are attached loads no state folder. So if all hosts have lost their copy,
 * it takes a reboot to get one back. */
static void await_leader(int64_t deadline)
{
    for (int elections = 1; !publishes(leader); elections++) {
        check_patience(deadline, "no host can be promoted");
        if (cluster->latest != 0)
            elect();
        if (!publishes(leader) && cluster->latest != 0 &&
            elections % ELECTIONS_BEFORE_REBOOT == 0) {
            strike(leader, FAULT_REBOOT);
            heal_all();
        }
    }
}

/* The publisher's own readers get no view, since its copy is no longer shared. */
static void await_everyone(void)
{
    int64_t deadline = fs_now() + PATIENCE;
    await_leader(deadline);
    uint64_t passed = MAX((uint64_t)cluster->latest, position(term, 1));
    for (int number = 0; number < MEMBERS; number++)
        while (number % HOSTS != leader && cluster->seen[number] <= passed)
            check_patience(deadline, "member %d does not catch up with host %d, in term %" PRIu64,
                           number, leader, term);
}

static const char *missing(void)
{
    for (int i = 0; i < COUNT_KINDS; i++)
        if (cluster->counts[i] == 0)
            return count_names[i];
    return NULL;
}

static void print_counts(void)
{
    for (int i = 0; i < COUNT_KINDS; i++)
        printf("%12" PRIu64 " %s\n", (uint64_t)cluster->counts[i], count_names[i]);
}

const struct scenario takeover_scenario = {
    .name = "takeover",
    .members = MEMBERS,
    .last_fault = FAULT_REBOOT,
    .lasting = {{0, "host"}, {HOSTS, "reader"}},
    /* A host holds more in one role than in the other, and must have had both by half time. */
    .faults_to_show_leaks = 200,
    .set_up = set_up,
    .run_member = run_member,
    .choose_victim = choose_victim,
    .set_cut = set_cut,
    .after_fault = after_fault,
    .await_everyone = await_everyone,
    .missing = missing,
    .print_counts = print_counts,
};
