/* Kills, stops, cuts off and restarts real publishers and replicas at random, under steady writes.
 * Usage: soak SCENARIO FOLDER [FAULTS [SEED]], where FOLDER is empty.
 *
 * Faults come a few at a time and overlap. After each round every replica must catch up. All of it
 * runs in namespaces of its own, so it needs root or `unshare -r`. */
#include "soak.h"

#include "../support/random.h"
#include "fabric/internal.h"
#include "os/os.h"
#include "process_facts.h"
#include "secure/keys.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define FAULTS_AT_ONCE 5
/* How much longer a run may get, for all to happen that its scenario requires. */
#define EXTRA_ROUNDS 100
/* What the allocator and the buffers in use make memory wander by. */
#define MEMORY_SLACK_KIB (12 * 1024)
#define QUARTERS 4
#define LEAST_FAULTS (QUARTERS * FAULTS_AT_ONCE)
#define LOG_SHOWN (12 * KIB)

const char *soak_folder;
char soak_key[128];

static const char *const fault_names[FAULT_KINDS] = {"kill",      "restart",  "stop",
                                                     "partition", "cut link", "reboot"};
static const struct scenario *scenario;
static unsigned total;
static uint64_t seed;
static uint64_t chance;
static unsigned done[FAULT_KINDS];
static int log_file = -1;
static int64_t began;

static struct member {
    pid_t process;
    bool is_struck;
    enum fault fault;
    /* The least that it held after any round, in each quarter of the run. */
    long descriptors[QUARTERS];
    long memory_kib[QUARTERS];
    /* The most in the first half: a connection that is down just then holds none. */
    long usual_descriptors;
} members[MEMBER_LIMIT];

#define FORMAT_ARGUMENTS(text, format)                                                             \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    (void)vsnprintf(text, sizeof(text), format, arguments);                                        \
    va_end(arguments)

static void show_log(void)
{
    char text[LOG_SHOWN];
    off_t size = lseek(log_file, 0, SEEK_END);
    ssize_t length = pread(log_file, text, sizeof text, MAX(size - (off_t)sizeof text, 0));
    if (length > 0)
        fprintf(stderr, "soak: the log ends with:\n%.*s", (int)length, text);
}

void fail(const char *format, ...)
{
    char text[1024];
    FORMAT_ARGUMENTS(text, format);
    show_log();
    fprintf(stderr,
            "soak: %s\nto replay: unshare -r tests/soak %s \"$(mktemp -d)\" %u %" PRIu64 "\n", text,
            scenario->name, total, seed);
    _exit(1);
}

void shell(const char *format, ...)
{
    char command[1024];
    FORMAT_ARGUMENTS(command, format);
    if (system(command) != 0) /* NOLINT(cert-env33-c): the commands are the soak's own */
        fail("this failed: %s", command);
}

void note(const char *format, ...)
{
    char text[1024];
    FORMAT_ARGUMENTS(text, format);
    dprintf(log_file, "%.3f %s\n", (double)(fs_now() - began) / SECOND, text);
}

void *shared_memory(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        fail("out of memory");
    return memory;
}

int choose(int low, int high)
{
    return (int)random_between(&chance, (uint64_t)low, (uint64_t)high);
}

static bool is_fatal(enum fault fault)
{
    return fault == FAULT_KILL || fault == FAULT_RESTART || fault == FAULT_REBOOT;
}

static bool is_mortal(int number)
{
    return number != scenario->lasting[0].number && number != scenario->lasting[1].number;
}

static void start_member(int number)
{
    uint64_t own_seed = random_next(&chance);
    /* Blocked from the child's first moment: it takes the signal when it is ready to. */
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    members[number].process = fork();
    if (members[number].process < 0)
        fail("cannot fork");
    if (members[number].process > 0) {
        sigprocmask(SIG_UNBLOCK, &signals, NULL);
        return;
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    scenario->run_member(number, own_seed);
    exit(0);
}

static void end_member(int number, int signal)
{
    int status = -1;
    kill(members[number].process, signal);
    for (int64_t deadline = fs_now() + PATIENCE;
         waitpid(members[number].process, &status, WNOHANG) == 0; usleep(5000))
        if (fs_now() > deadline)
            fail("member %d does not end", number);
    if (status != (signal == SIGKILL ? SIGKILL : 0))
        fail("member %d ended with status %#x", number, (unsigned)status);
}

bool is_struck(int number)
{
    return members[number].is_struck;
}

void strike(int number, enum fault fault)
{
    struct member *member = &members[number];
    if (member->is_struck && is_fatal(member->fault))
        return;
    member->is_struck = true;
    member->fault = fault;
    done[fault]++;
    note("member %d: %s", number, fault_names[fault]);
    if (is_fatal(fault))
        end_member(number, fault == FAULT_RESTART ? SIGTERM : SIGKILL);
    else if (fault == FAULT_STOP)
        kill(member->process, SIGSTOP);
    else
        scenario->set_cut(number, fault, true);
    scenario->after_fault(number, fault);
}

static void strike_anyone(void)
{
    enum fault fault = (enum fault)choose(0, (int)scenario->last_fault);
    for (int tries = 0;; tries++) {
        fault = tries < 100 ? fault : FAULT_STOP; /* which suits everyone */
        int number = scenario->choose_victim(fault);
        if (!is_struck(number) && (!is_fatal(fault) || is_mortal(number))) {
            strike(number, fault);
            return;
        }
    }
}

static void heal(int number)
{
    struct member *member = &members[number];
    if (!member->is_struck)
        return;
    member->is_struck = false;
    note("member %d: healed", number);
    if (is_fatal(member->fault))
        start_member(number);
    else if (member->fault == FAULT_STOP)
        kill(member->process, SIGCONT);
    else
        scenario->set_cut(number, member->fault, false);
}

void heal_all(void)
{
    for (int number = 0; number < scenario->members; number++)
        heal(number);
}

void check_patience(int64_t deadline, const char *format, ...)
{
    int status;
    for (int number = 0; number < scenario->members; number++)
        if (!is_struck(number) && waitpid(members[number].process, &status, WNOHANG) != 0)
            fail("member %d ended by itself, with status %#x", number, (unsigned)status);
    if (fs_now() > deadline) {
        char text[1024];
        FORMAT_ARGUMENTS(text, format);
        fail("%s", text);
    }
    usleep(10000);
}

static void pause_up_to(int milliseconds)
{
    usleep((useconds_t)choose(0, milliseconds * 1000));
}

static void run_round(unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        pause_up_to(100);
        strike_anyone();
        /* Some are struck again while they recover. */
        if (random_one_in(&chance, 3))
            heal(choose(0, scenario->members - 1));
    }
    pause_up_to(2 * PEER_TIMEOUT_MS);
    heal_all();
    scenario->await_everyone();
    note("all have caught up");
}

static void keep_least(long *least, long value)
{
    *least = *least == 0 ? value : MIN(*least, value);
}

static void measure(unsigned quarter)
{
    for (struct member *each = members; each < members + scenario->members; each++) {
        long open = count_descriptors(each->process);
        if (quarter < QUARTERS / 2)
            each->usual_descriptors = MAX(each->usual_descriptors, open);
        keep_least(&each->descriptors[quarter], open);
        keep_least(&each->memory_kib[quarter], status_number(each->process, "RssAnon:"));
    }
}

/* The first half is for buffers to reach their working size. A sanitizer holds freed memory back,
 * and finds leaks itself. */
static bool is_flat(const struct member *member)
{
    const long *kib = member->memory_kib;
    return member->descriptors[3] <= member->usual_descriptors + 4 &&
           (IS_SANITIZED || kib[3] <= MAX(kib[0], kib[1]) + MEMORY_SLACK_KIB);
}

static void check_flat(const char *name, const struct member *member)
{
    /* A short run has few samples, and all may fall on a peak. A leak never comes down. */
    for (int64_t deadline = fs_now() + PATIENCE; !is_flat(member) && fs_now() < deadline;) {
        scenario->await_everyone();
        measure(QUARTERS - 1);
    }
    const long *open = member->descriptors;
    const long *kib = member->memory_kib;
    printf("the lasting %s, by quarter: %ld, %ld, %ld, %ld descriptors; %ld, %ld, %ld, %ld KiB\n",
           name, open[0], open[1], open[2], open[3], kib[0], kib[1], kib[2], kib[3]);
    fflush(stdout);
    if (!is_flat(member))
        fail("the %s leaks", name);
}

static void set_up(void)
{
    struct error error;
    char path[PATH_MAX];
    began = fs_now();
    (void)snprintf(path, sizeof path, "%s/log", soak_folder);
    log_file = open(path, O_RDWR | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600);
    if (log_file < 0)
        fail("cannot create %s; give an empty folder", path);
    if (unshare(CLONE_NEWNET) != 0)
        fail("cannot make a network namespace; run this as root, or under unshare -r");
    /* Loaded once here, so that a restart costs next to nothing. */
    if (fs_libfabric_load(&error) != 0 || fs_key_generate(soak_key, &error) != 0)
        fail("%s", error.text);
    scenario->set_up();
}

static void run_rounds(void)
{
    for (unsigned struck = 0, count; struck < total; struck += count) {
        count = (unsigned)choose(1, FAULTS_AT_ONCE);
        count = MIN(count, total - struck);
        run_round(count);
        measure((struck + count - 1) * QUARTERS / total);
    }
    for (int extra = 0; scenario->missing() != NULL; extra++) {
        if (extra == EXTRA_ROUNDS)
            fail("there were no %s", scenario->missing());
        run_round((unsigned)choose(1, FAULTS_AT_ONCE));
    }
}

static bool read_arguments(int argc, char **argv)
{
    static const struct scenario *const scenarios[] = {&steady_scenario, &takeover_scenario};
    if (argc < 3)
        return false;
    for (size_t i = 0; i < COUNT_OF(scenarios); i++)
        if (strcmp(argv[1], scenarios[i]->name) == 0)
            scenario = scenarios[i];
    soak_folder = argv[2];
    total = argc > 3 ? (unsigned)strtoul(argv[3], NULL, 10) : 1000;
    chance = seed = argc > 4 ? strtoull(argv[4], NULL, 10) : 1;
    return scenario != NULL && total >= LEAST_FAULTS;
}

int main(int argc, char **argv)
{
    if (!read_arguments(argc, argv)) {
        fprintf(stderr, "usage: soak steady|takeover FOLDER [FAULTS [SEED]], with FAULTS from %d\n",
                LEAST_FAULTS);
        return 2;
    }
    set_up();
    for (int number = 0; number < scenario->members; number++)
        start_member(number);
    scenario->await_everyone();
    run_rounds();
    for (size_t i = 0; i < COUNT_OF(scenario->lasting); i++)
        if (total >= scenario->faults_to_show_leaks)
            check_flat(scenario->lasting[i].name, &members[scenario->lasting[i].number]);
    for (int number = 0; number < scenario->members; number++)
        end_member(number, SIGTERM);
    printf("soak %s passed:", scenario->name);
    for (enum fault fault = 0; fault <= scenario->last_fault; fault++)
        printf(" %u %ss%c", done[fault], fault_names[fault],
               fault < scenario->last_fault ? ',' : '\n');
    scenario->print_counts();
    return 0;
}
