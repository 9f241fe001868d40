/* Serves collsim's requests: forks for each, runs the ranks in turn, and ends the case with one reply. */
#include "recorder.h"

#include <dlfcn.h>
#include <link.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>

enum { LIBRARY_FD = 6, MOST_STEPS = 1 << 22, MOST_KILOBYTES = 2 << 20, TICK_MS = 50 };
enum argument { NUMBER, SRC_BUFFER, DST_BUFFER, INTS, LONGS };

/* After so many rounds without progress, sends are buffered. After as many more, the ranks are stuck. */
enum { PATIENCE = 200 };

World world;
Rank *me;

static int (*function)(long, long, long, long, long, long, long, long, long);
static struct { char *start; long length; } statics;
static struct { long work, most_work, steps, milliseconds; } budget;
static long stack_bytes;
static jmp_buf scheduler;
static uint64_t seed;

static void block_signals(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
}

/* This status tells the server that the reply is sent. */
enum { REPLIED = 86 };

void stop_with(Site other, enum outcome outcome, const char *text)
{
    block_signals();
    char longer[500];
    if (me && me->steps > me->calls) {
        snprintf(longer, sizeof longer, "%s, in call %td of a row that starts with call 0", text,
                 me->steps - me->calls);
        text = longer;
    }
    begin_reply(outcome, world.traits, budget.work, me ? me->id : 0, me ? me->site : (Site){0}, other, text);
    send_reply();
    _exit(REPLIED);
}

void stop(enum outcome outcome, const char *format, ...)
{
    char text[400];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    stop_with((Site){0}, outcome, text);
}

void spend(long work)
{
    budget.work += work;
    if (budget.work > budget.most_work)
        stop(COSTLY, "takes too long");
}

uint64_t draw(void) /* SplitMix64 */
{
    seed += 0x9e3779b97f4a7c15;
    uint64_t x = (seed ^ seed >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

Step *add_step(enum step_kind kind)
{
    spend(100);
    if (++budget.steps > MOST_STEPS)
        stop(LENGTHY, "has not returned after %d operations of all ranks", MOST_STEPS);
    world.progress = true;
    world.deeds++;
    APPEND(*me->steps, (Step){.kind = kind, .site = me->site});
    return LAST(*me->steps);
}

void drop_steps(int count)
{
    budget.steps -= count;
    for (; count > 0; count--)
        free(me->steps->at[--me->steps->len].spans.at);
}

static void on_tick(int signal)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    if (collsim_has_left())
        _exit(REPLIED);
    if (usage.ru_maxrss > MOST_KILOBYTES)
        stop(LENGTHY, "has taken more than %d GiB of memory", MOST_KILOBYTES >> 20);
    /* The process's own time counts, so that a busy machine makes no fault. Code that sleeps is stopped too. */
    long spent = (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000 +
                 (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1000;
    static long slept, switches;
    slept += usage.ru_nvcsw > switches ? TICK_MS : 0;
    switches = usage.ru_nvcsw;
    spent = MAX(spent, slept);
    static long deeds, last_deed;
    if (deeds != world.deeds)
        last_deed = spent;
    deeds = world.deeds;
    if (spent > budget.milliseconds)
        stop(last_deed < spent / 2 ? ENDLESS : LENGTHY, "has not returned after %g s", budget.milliseconds / 1000.0);
}

static void on_crash(int signal, siginfo_t *info, void *context)
{
    if (signal == SIGFPE)
        stop(CRASHED, "divides by zero");
    if (signal == SIGSEGV && (uintptr_t)info->si_addr < 1 << 20)
        stop(CRASHED, "uses a null pointer or MPI_IN_PLACE as an address");
    stop(CRASHED, "crashes: %s", strsignal(signal));
}

static void catch_signals(void)
{
    static char stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    const int crashes[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP};
    for (size_t i = 0; i < sizeof crashes / sizeof *crashes; i++)
        sigaction(crashes[i], &(struct sigaction){.sa_sigaction = on_crash, .sa_flags = SA_SIGINFO | SA_ONSTACK}, NULL);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_tick, .sa_flags = SA_RESTART | SA_ONSTACK}, NULL);
}

void yield(void)
{
    if (!_setjmp(me->resume))
        _longjmp(scheduler, 1);
}

static void run_rank(void)
{
    for (;;) {
        const long *a = me->arguments;
        me->status = function(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8]);
        enter(world.code + me->site.inner + 1);
        if (me->status == MPI_SUCCESS)
            check_loads_used();
        me->returned = true;
        world.progress = true;
        yield();
    }
}

/* Each rank has its own copy of the library's static variables. */
static void take_turn(void)
{
    spend(2 + statics.length / 256);
    memcpy(statics.start, me->statics, statics.length);
    if (!_setjmp(scheduler)) {
        if (me->started)
            _longjmp(me->resume, 1);
        static ucontext_t context;
        me->started = true;
        getcontext(&context);
        context.uc_stack = (stack_t){.ss_sp = me->buffers.at[STACK].start, .ss_size = stack_bytes};
        makecontext(&context, run_rank, 0);
        setcontext(&context);
    }
    memcpy(me->statics, statics.start, statics.length);
}

static void create_rank(void)
{
    me->id = me - world.ranks;
    me->node = next_word();
    spend(statics.length / 16);
    me->statics = memcpy(reserve(statics.length), statics.start, statics.length);
    while (me->buffers.len < FIRST_ALLOCATION)
        APPEND(me->buffers, (Buffer){0});
    place_buffer(STACK, stack_bytes, 1 << 16);
    memset(me->buffers.at[STACK].start + stack_bytes - 2048, 0xa5, 2048); /* it must not pass for zeros */
    me->buffers.at[STATICS] = (Buffer){.start = statics.start, .length = statics.length};
    define_comms();
}

static long read_argument(void)
{
    enum argument kind = next_word();
    long value = next_word();
    if (kind == NUMBER)
        return value;
    if (kind == SRC_BUFFER || kind == DST_BUFFER) {
        long index = kind == SRC_BUFFER ? SRC : DST;
        place_buffer(index, value, (1 << 16) + 2 * value);
        if (value > 0)
            mark((Span){index, 0, value}, true);
        return (long)me->buffers.at[index].start;
    }
    void *list = allocate(value * (kind == INTS ? sizeof(int) : sizeof(long)));
    for (long i = 0; i < value; i++) {
        if (kind == INTS)
            ((int *)list)[i] = next_word();
        else
            ((long *)list)[i] = next_word();
    }
    return (long)list;
}

#define EACH_RANK for (me = world.ranks; me < world.ranks + world.size; me++)

/* Sends are buffered only once nothing else moves. The rest of the program is then seen, and the verifier finds the
 * deadlock. */
static bool run_ranks(void)
{
    world.eager = false;
    for (int idle = 0, left = world.size; left > 0;) {
        world.progress = false;
        int first = draw() % world.size;
        for (int i = 0; i < world.size; i++) {
            me = &world.ranks[(first + i) % world.size];
            if (me->returned)
                continue;
            take_turn();
            left -= me->returned;
        }
        idle = world.progress ? 0 : idle + 1;
        if (idle > (world.traits & SAMPLED ? PATIENCE : 0)) {
            if (world.eager)
                return false;
            world.eager = true;
            idle = 0;
        }
    }
    return true;
}

/* Ends the case if the steps alone cannot tell what has gone wrong. */
static void check_ranks(bool has_status)
{
    int failed = 0;
    Rank *first = NULL;
    EACH_RANK {
        if (has_status && me->returned && me->status != MPI_SUCCESS && failed++ == 0)
            first = me;
    }
    me = first;
    if (failed == world.size)
        stop(DECLINED, "returns %s", error_name(me->status));
    if (failed > 0)
        stop(CRASHED, "returns %s, and other ranks do not", error_name(me->status));
    EACH_RANK {
        if (!me->returned && me->blocked_in)
            stop(DEADLOCK, "%s", me->blocked_in);
        EACH(open, me->open) {
            if (!(*open)->partner && ((*open)->peer == MPI_ANY_SOURCE || (*open)->tag == MPI_ANY_TAG)) {
                me->site = (*open)->site;
                stop(UNMATCHED, "receives with a wildcard, and no message is left for it");
            }
        }
    }
}

/* Reports whether another call can follow. */
static bool run_call(int number, bool has_status)
{
    EACH_RANK {
        me->steps = &me->calls[number];
        me->returned = false;
        for (long i = 0, count = next_word(); i < count; i++)
            me->arguments[i] = read_argument();
    }
    if (!run_ranks())
        world.traits |= STUCK;
    check_ranks(has_status);
    EACH_RANK {
        if (me->open.len > 0 || me->unmatched.len > 0)
            return false;
    }
    return world.traits & (STATEFUL | SAMPLED);
}

static void run_case(void)
{
    budget.most_work = next_word();
    budget.milliseconds = next_word();
    struct timeval tick = {.tv_usec = TICK_MS * 1000};
    setitimer(ITIMER_REAL, &(struct itimerval){tick, tick}, NULL);
    function = (void *)(world.code + next_word());
    bool has_status = next_word();
    seed = next_word();
    world.type = next_word();
    world.width = size_of(world.type);
    world.op = next_word();
    world.commutes = next_word();
    stack_bytes = next_word();
    world.size = next_word();
    world.ranks = calloc(world.size, sizeof(Rank));
    EACH_RANK
        create_rank();
    for (long count = next_word(); count > 0; count--) {
        long offset = world.code + next_word() - statics.start;
        APPEND(world.variables, (Span){STATICS, offset, next_word()});
    }
    int wanted = next_word(), calls = 1;
    while (run_call(calls - 1, has_status) && calls < wanted)
        calls++;

    block_signals();
    begin_reply(RECORDED, world.traits, budget.work, 0, (Site){0}, (Site){0}, "");
    put_word(world.size);
    EACH_RANK {
        put_word(calls);
        for (int i = 0; i < calls; i++)
            put_steps(&me->calls[i]);
    }
    send_reply();
    _exit(REPLIED);
}

static int find_statics(struct dl_phdr_info *info, size_t size, void *path)
{
    if (strcmp(info->dlpi_name, path) != 0)
        return 0;
    world.code = (char *)info->dlpi_addr;
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum; segment++) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
            continue;
        if (!statics.start)
            statics.start = world.code + segment->p_vaddr;
        statics.length = world.code + segment->p_vaddr + segment->p_memsz - statics.start;
    }
    return 1;
}

int main(void)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", LIBRARY_FD);
    const char *failure = dlopen(path, RTLD_NOW) ? NULL : dlerror();
    dl_iterate_phdr(find_statics, path);
    define_types();
    catch_signals();
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    while (read_request()) {
        int status = 0;
        if (!failure) {
            pid_t child = fork();
            if (child == 0)
                run_case();
            waitpid(child, &status, 0);
        }
        if (WIFEXITED(status) && WEXITSTATUS(status) == REPLIED)
            continue;
        begin_reply(failure ? REFUSED : CRASHED, 0, 0, 0, (Site){0}, (Site){0}, failure ?: "ends its process");
        send_reply();
    }
    return 0;
}

/* Calls that end the process, or depend on the time. */

EXPORT void __wrap_exit(int status)
{
    ENTER();
    stop(CRASHED, "exits with the status %d", status);
}

EXPORT void __wrap_abort(void)
{
    ENTER();
    stop(CRASHED, "calls abort");
}

EXPORT void __wrap___assert_fail(const char *condition, const char *file, unsigned line, const char *name)
{
    ENTER();
    stop(CRASHED, "fails the assertion %s", condition);
}

int MPI_Abort(MPI_Comm comm, int code)
{
    ENTER();
    stop(CRASHED, "calls MPI_Abort with the code %d", code);
}

double MPI_Wtime(void)
{
    static double seconds;
    world.traits |= SAMPLED;
    seconds += 1e-7 * (1 << draw() % 16);
    return seconds;
}
