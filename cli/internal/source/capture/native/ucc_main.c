/* Serves collsim's requests: forks for each, and learns the order among each rank's steps.
 *
 * One run shows only one timing. So a rank runs again for each of its messages, which then ends as late as it can. One
 * step depends on another if it followed it in every run. */
#include "ucc.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>

enum { REPLIED = 86, TICK_MS = 50, MOST_STEPS = 1 << 13, MOST_PATHS = 3 };
enum order { UNORDERED, AFTER_START, AFTER_END };

static long work, most_work, ticks_left, traits;
static ucc_team_h *teams;

void stop(enum outcome outcome, const char *format, ...)
{
    char text[400];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    signal(SIGPROF, SIG_IGN);
    begin_reply(outcome, traits, work, rank, (Site){0}, (Site){0}, text);
    send_reply();
    _exit(REPLIED);
}

void spend(long more)
{
    work += more;
    if (work > most_work)
        stop(COSTLY, "takes too long");
    if (run && run->steps.len > MOST_STEPS)
        stop(TOO_LARGE, "has more than %d operations on a rank", MOST_STEPS);
}

static void on_tick(int signal)
{
    if (collsim_has_left())
        _exit(REPLIED);
    if (--ticks_left < 0)
        stop(LENGTHY, "has not returned in time");
}

static void on_crash(int signal, siginfo_t *info, void *context)
{
    if (signal == SIGSEGV && is_reserved(info->si_addr))
        stop(REFUSED, "reads or writes a buffer by itself, which collsim cannot follow");
    stop(CRASHED, "crashes: %s", strsignal(signal));
}

/* One side of a rank's call. */
typedef struct {
    long buffer, bytes, count;
    uint64_t *counts, *offsets; /* of a v-collective */
} Side;

static ucc_coll_args_t common;
static ucc_datatype_t type;

static Side read_side(void)
{
    Side side = {0};
    side.buffer = next_word();
    side.bytes = next_word();
    side.count = next_word();
    long blocks = next_word();
    if (blocks > 0) {
        side.counts = malloc(2 * blocks * sizeof(uint64_t));
        side.offsets = side.counts + blocks;
    }
    for (long i = 0; i < 2 * blocks; i++)
        side.counts[i] = next_word();
    return side;
}

static void describe(const Side *side, ucc_coll_buffer_info_t *plain, ucc_coll_buffer_info_v_t *with_blocks)
{
    void *start = side->buffer == NOTHING ? NULL : place_buffer(side->buffer, side->bytes);
    if (side->counts)
        *with_blocks = (ucc_coll_buffer_info_v_t){start, side->counts, side->offsets, type, UCC_MEMORY_TYPE_HOST};
    else
        *plain = (ucc_coll_buffer_info_t){start, side->count, type, UCC_MEMORY_TYPE_HOST};
}

/* Ends one message at a time, and only once the rank can do nothing more. */
static void drive(ucc_coll_req_h request)
{
    enum { IDLE = 4, HOPELESS = 100 };
    for (int idle = 0; ucc_collective_test(request) == UCC_INPROGRESS;) {
        long before = run->clock;
        run->polls = 0;
        progress();
        spend(20);
        idle = run->clock > before ? 0 : idle + 1;
        if (idle >= IDLE && ucc_collective_test(request) == UCC_INPROGRESS && complete_one())
            idle = 0;
        if (idle > HOPELESS)
            stop(DEADLOCK, "waits although all its messages have ended");
    }
}

static Run run_once(ucc_coll_args_t args, const Side *sides, long held)
{
    Run this = {.held = held};
    run = &this;
    describe(&sides[0], &args.src.info, &args.src.info_v);
    describe(&sides[1], &args.dst.info, &args.dst.info_v);
    ucc_coll_req_h request;
    ucc_status_t status = ucc_collective_init(&args, &request, teams[rank]);
    if (status != UCC_OK)
        stop(DECLINED, "refuses the call: %s", ucc_status_string(status));
    status = ucc_collective_post(request);
    if (status >= 0) {
        drive(request);
        status = ucc_collective_test(request);
    }
    if (status < 0)
        stop(CRASHED, "fails: %s", ucc_status_string(status));
    if (complete_one())
        stop(RACE, "completes the call with a message still in flight");
    ucc_collective_finalize(request);
    run = NULL;
    return this;
}

/* UCC numbers its calls, and a call's lanes from there. */
enum { LANES = 1 << 15 };

static void discard(Run *old)
{
    EACH(step, old->steps)
        free(step->spans.at);
    free(old->steps.at);
    free(old->events.at);
    free(old->buffers.at);
}

static bool is_same(const Step *a, const Step *b)
{
    return a->kind == b->kind && a->peer == b->peer && a->tag == b->tag && a->spans.len == b->spans.len &&
           memcmp(a->spans.at, b->spans.at, a->spans.len * sizeof(Span)) == 0;
}

/* The runs that have the same steps, in whatever order. order[j * steps + i] says how step j follows step i. */
typedef struct { Run first; char *order; } Path;

/* Drops the orders that a run contradicts. It reports whether the run has the steps of the path. */
static bool learn(Path *path, const Run *other)
{
    long n = path->first.steps.len;
    if (other->steps.len != n)
        return false;
    long started[n + 1], ended[n + 1];
    bool taken[n + 1];
    memset(taken, false, n);
    for (long i = 0, free = 0; i < n; i++) {
        while (taken[free])
            free++;
        long j = free;
        while (j < n && (taken[j] || !is_same(&path->first.steps.at[i], &other->steps.at[j])))
            j++;
        if (j == n)
            return false;
        taken[j] = true;
        started[i] = other->events.at[j].started;
        ended[i] = other->events.at[j].ended;
    }
    spend(n * n / 8);
    for (long j = 0; j < n; j++) {
        char *row = path->order + j * n;
        for (long i = 0; i < j; i++)
            row[i] = MIN(row[i], (started[i] < started[j]) + (ended[i] < started[j]));
    }
    return true;
}

static Path begin_path(Run first)
{
    long cells = first.steps.len * first.steps.len;
    Path path = {first, memset(malloc(cells + 1), AFTER_END, cells)};
    learn(&path, &first);
    return path;
}

/* Gives each step the orders that no others imply. */
static void set_dependencies(Path *path)
{
    long n = path->first.steps.len;
    char implied[n + 1];
    for (long j = 0; j < n; j++) {
        memset(implied, UNORDERED, n);
        for (long i = j - 1; i >= 0; i--) {
            char order = path->order[j * n + i];
            if (order <= implied[i])
                continue;
            APPEND(path->first.steps.at[j].after, 2 * i + (order == AFTER_END));
            for (long k = 0; k < i; k++)
                implied[k] = MAX(implied[k], path->order[i * n + k]);
        }
    }
    free(path->order);
}

typedef LIST(Path) Paths;

/* Lanes count on from call to call, so a rerun gets those of the first run. */
static void renumber(Run *later, const Run *first)
{
    const Step *a = first->steps.at, *b = later->steps.at;
    while (a < first->steps.at + first->steps.len && a->kind > RECV)
        a++;
    long shift = LANES;
    for (; b < later->steps.at + later->steps.len && shift == LANES; b++)
        if (b->kind <= RECV)
            shift = b->tag - a->tag;
    EACH(step, later->steps)
        if (step->kind <= RECV)
            step->tag = (step->tag - shift + LANES) % LANES;
}

static Paths record_rank(void)
{
    ucc_coll_args_t args = common;
    args.flags |= next_word() ? UCC_COLL_ARGS_FLAG_IN_PLACE : 0;
    Side sides[2];
    sides[0] = read_side();
    sides[1] = read_side();
    Paths paths = {0};
    Run first = run_once(args, sides, -1);
    APPEND(paths, begin_path(first));
    for (long held = 0; held < first.steps.len; held++) {
        if (first.steps.at[held].kind > RECV)
            continue;
        Run again = run_once(args, sides, held);
        renumber(&again, &first);
        long known = 0;
        while (known < paths.len && !learn(&paths.at[known], &again))
            known++;
        if (known > 0)
            traits |= SAMPLED;
        if (known == paths.len && paths.len < MOST_PATHS)
            APPEND(paths, begin_path(again));
        else
            discard(&again);
    }
    EACH(path, paths)
        set_dependencies(path);
    return paths;
}

static char *next_text(void)
{
    long length = next_word();
    char *text = calloc(length + 1, 1);
    for (long i = 0; i < length; i++)
        text[i] = next_word();
    return text;
}

static void run_case(int size)
{
    static char stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    const int crashes[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    for (size_t i = 0; i < sizeof crashes / sizeof *crashes; i++)
        sigaction(crashes[i], &(struct sigaction){.sa_sigaction = on_crash, .sa_flags = SA_SIGINFO | SA_ONSTACK}, NULL);
    most_work = next_word();
    ticks_left = next_word() / TICK_MS;
    signal(SIGPROF, on_tick);
    struct timeval tick = {.tv_usec = TICK_MS * 1000};
    setitimer(ITIMER_PROF, &(struct itimerval){tick, tick}, NULL);

    for (long settings = next_word(); settings > 0; settings--) {
        const char *name = next_text();
        configure(name, next_text());
    }
    common.mask = UCC_COLL_ARGS_FIELD_FLAGS;
    common.flags = UCC_COLL_ARGS_FLAG_COUNT_64BIT | UCC_COLL_ARGS_FLAG_DISPLACEMENTS_64BIT;
    common.flags |= next_word() ? UCC_COLL_ARGS_FLAG_CONTIG_SRC_BUFFER | UCC_COLL_ARGS_FLAG_CONTIG_DST_BUFFER : 0;
    common.coll_type = UCC_BIT(next_word());
    type = UCC_PREDEFINED_DT(next_word());
    width = next_word();
    common.op = next_word();
    common.root = next_word();
    Paths all[MOST_RANKS] = {0};
    for (rank = 0; rank < size; rank++)
        if (next_word())
            all[rank] = record_rank();

    signal(SIGPROF, SIG_IGN);
    begin_reply(RECORDED, traits, work, 0, (Site){0}, (Site){0}, "");
    put_word(size);
    for (rank = 0; rank < size; rank++) {
        put_word(all[rank].len);
        EACH(path, all[rank])
            put_steps(&path->first.steps);
    }
    send_reply();
    _exit(REPLIED);
}

int main(void)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    const char *failure = start_library(atoi(getenv("COLLSIM_RANKS")));
    while (read_request()) {
        int size = next_word(), status = 0;
        teams = failure ? NULL : teams_of(size);
        if (teams) {
            pid_t child = fork();
            if (child == 0)
                run_case(size);
            waitpid(child, &status, 0);
        }
        if (WIFEXITED(status) && WEXITSTATUS(status) == REPLIED)
            continue;
        begin_reply(teams ? CRASHED : REFUSED, 0, 0, 0, (Site){0}, (Site){0},
                    teams ? "ends its process" : failure ?: "fails to create a team");
        send_reply();
    }
    _exit(0); /* UCX would warn of all that is still open */
}
