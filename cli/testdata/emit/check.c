/*
 * Checks emitted collectives under a real MPI, against results that it works out itself. Each argument is
 * COLLECTIVE=LIBRARY, where that library was built with -Dmalloc=test_malloc -Dcalloc=test_calloc. A leading "!" says
 * that it is made for another team, and must hand its calls on. With the variable CHECK_HUGE it makes one call above
 * 2 GiB instead.
 */
#include <dlfcn.h>
#include <mpi.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum kind { ALLREDUCE, REDUCE, REDUCE_SCATTER, BCAST, ALLGATHER, ALLTOALL };
static const char *names[] = {"allreduce", "reduce", "reduce_scatter", "bcast", "allgather", "alltoall"};
static enum kind kind;
static void *function;
static const char *subject;

/* What the library under test does is counted, and its allocations fail on request. */
static __thread long messages, allocations, failing;
void *test_malloc(size_t n) { return allocations++, failing ? NULL : malloc(n); }
void *test_calloc(size_t n, size_t size) { return allocations++, failing ? NULL : calloc(n, size); }

int MPI_Send(const void *at, int n, MPI_Datatype type, int to, int tag, MPI_Comm comm)
{
    return messages++, PMPI_Send(at, n, type, to, tag, comm);
}

int MPI_Isend(const void *at, int n, MPI_Datatype type, int to, int tag, MPI_Comm comm, MPI_Request *request)
{
    return messages++, PMPI_Isend(at, n, type, to, tag, comm, request);
}

/* An element has parts, each a cell at some distance from the element's place. */
typedef struct {
    const char *name;
    MPI_Datatype type;
    int times; /* how many of the type make an element */
    int cell, parts, at[2], stride;
} layout;

enum { BYTE, WORD, LONG, PAIR, CONTIGUOUS, GAPS, SWAPPED, BACKWARDS, TWO_WORDS, LAYOUTS };
static layout layouts[LAYOUTS];
static MPI_Op pair_sum, pair_first;

static uint64_t load(const char *at, int cell)
{
    uint64_t value = 0;
    memcpy(&value, at, cell);
    return value;
}

static char *cell_of(const layout *l, void *start, long i)
{
    return (char *)start + (i / l->parts * l->stride + l->at[i % l->parts]) * l->cell;
}

static void combine(void *in, void *inout, int n, MPI_Datatype type, int adds)
{
    const layout *l = layouts + PAIR;
    while (l->type != type)
        l++;
    for (long i = 0; i < 2L * n; i++) {
        uint64_t value = load(cell_of(l, in, i), 4) + (adds ? load(cell_of(l, inout, i), 4) : 0);
        memcpy(cell_of(l, inout, i), &value, 4);
    }
}

static void add_pairs(void *in, void *inout, int *n, MPI_Datatype *type) { combine(in, inout, *n, *type, 1); }
static void keep_first(void *in, void *inout, int *n, MPI_Datatype *type) { combine(in, inout, *n, *type, 0); }

static layout derived(const char *name, int first, int second, int stride)
{
    layout l = {name, MPI_DATATYPE_NULL, 1, 4, 2, {first, second}, stride};
    MPI_Datatype parts;
    MPI_Type_create_indexed_block(2, 1, l.at, MPI_INT, &parts);
    MPI_Type_create_resized(parts, 0, 4 * stride, &l.type);
    MPI_Type_free(&parts);
    MPI_Type_commit(&l.type);
    return l;
}

static void define_layouts(void)
{
    layouts[BYTE] = (layout){"bytes", MPI_UINT8_T, 1, 1, 1, {0, 0}, 1};
    layouts[WORD] = (layout){"words", MPI_UINT32_T, 1, 4, 1, {0, 0}, 1};
    layouts[LONG] = (layout){"longs", MPI_UINT64_T, 1, 8, 1, {0, 0}, 1};
    layouts[PAIR] = (layout){"pairs", MPI_2INT, 1, 4, 2, {0, 1}, 2};
    layouts[CONTIGUOUS] = derived("contiguous pairs", 0, 1, 2);
    layouts[GAPS] = derived("pairs with gaps", 1, 3, 5);
    layouts[SWAPPED] = derived("swapped pairs", 1, 0, 2);
    layouts[BACKWARDS] = derived("pairs that run backwards", 0, 1, -3);
    layouts[TWO_WORDS] = (layout){"two words", MPI_INT, 2, 4, 2, {0, 1}, 2};
    MPI_Op_create(add_pairs, 1, &pair_sum);
    MPI_Op_create(keep_first, 0, &pair_first);
}

typedef struct {
    MPI_Comm comm;
    int count, root, in_place;
    const layout *src, *dst;
    MPI_Op op;
} call;

static void expect(int holds, const call *c, const char *what)
{
    int rank, size;
    if (holds)
        return;
    MPI_Comm_rank(c->comm, &rank);
    MPI_Comm_size(c->comm, &size);
    printf("WRONG: %s: rank %d of %d, count %d, root %d, in place %d, %s to %s: %s\n", subject, rank, size, c->count,
           c->root, c->in_place, c->src->name, c->dst->name, what);
    fflush(stdout);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

static int invoke(const call *c, const void *src, void *dst)
{
    typedef int reduction(const void *, void *, int, MPI_Datatype, MPI_Op, MPI_Comm);
    typedef int to_root(const void *, void *, int, MPI_Datatype, MPI_Op, int, MPI_Comm);
    typedef int broadcast(void *, int, MPI_Datatype, int, MPI_Comm);
    typedef int exchange(const void *, int, MPI_Datatype, void *, int, MPI_Datatype, MPI_Comm);
    const int n = c->count * c->dst->times, given = src != MPI_IN_PLACE;
    if (kind == REDUCE)
        return ((to_root *)function)(src, dst, n, c->dst->type, c->op, c->root, c->comm);
    if (kind == BCAST)
        return ((broadcast *)function)(dst, n, c->dst->type, c->root, c->comm);
    if (kind > BCAST)
        return ((exchange *)function)(src, given ? c->count * c->src->times : -1, given ? c->src->type : MPI_DATATYPE_NULL,
                                      dst, n, c->dst->type, c->comm);
    return ((reduction *)function)(src, dst, n, c->dst->type, c->op, c->comm);
}

static uint64_t input(int rank, long i)
{
    const uint64_t x = (i + 1) * 0x9e3779b97f4a7c15 + rank * 0xbf58476d1ce4e5b9;
    return (x ^ x >> 31) * 0x94d049bb133111eb >> 7;
}

static uint64_t result(const call *c, int rank, int size, long i)
{
    const long block = (long)c->count * c->dst->parts;
    uint64_t all = 0;
    if (kind == BCAST)
        return input(c->root, i);
    if (kind > BCAST)
        return input(i / block, i % block + (kind == ALLTOALL ? rank * block : 0));
    i += kind == REDUCE_SCATTER ? rank * block : 0;
    for (int r = 0; r < (c->op == pair_first ? 1 : size); r++)
        all = c->op == MPI_BXOR ? all ^ input(r, i) : all + input(r, i);
    return all;
}

/* A buffer has no byte to spare, so that a sanitizer sees an overrun. */
typedef struct { char *memory, *start; size_t bytes; } buffer;

static buffer allocate(const layout *l, long elements)
{
    const size_t step = (size_t)abs(l->stride) * l->cell;
    buffer b = {malloc(elements * step + !elements), NULL, elements * step};
    memset(b.memory, 0x5a, b.bytes);
    b.start = b.memory + (l->stride < 0 && elements ? b.bytes - step : 0);
    return b;
}

static void put(const layout *l, buffer b, long i, uint64_t value) { memcpy(cell_of(l, b.start, i), &value, l->cell); }

/* Makes one call, checks every byte of its buffers, and returns the messages that all ranks have sent themselves. */
static long check(call c)
{
    int rank, size;
    MPI_Comm_rank(c.comm, &rank);
    MPI_Comm_size(c.comm, &size);
    const int has_output = kind != REDUCE || rank == c.root, shared = kind == BCAST || (c.in_place && has_output);
    const long in = (long)c.count * (kind == ALLTOALL || kind == REDUCE_SCATTER ? size : 1);
    const long out = (long)c.count * (kind > BCAST ? size : has_output), parts = c.dst->parts;
    const long own = kind == ALLGATHER ? rank * in : 0, whole = shared && in > out ? in : out;
    buffer src = allocate(c.src, shared ? 0 : in), kept = allocate(c.src, shared ? 0 : in);
    buffer dst = allocate(c.dst, whole), wanted = allocate(c.dst, whole);
    for (long i = 0; i < in * parts && (kind != BCAST || rank == c.root); i++)
        put(shared ? c.dst : c.src, shared ? dst : src, shared ? own * parts + i : i, input(rank, i));
    memcpy(kept.memory, src.memory, src.bytes);

    long sent = -messages;
    expect(invoke(&c, shared ? MPI_IN_PLACE : src.start, has_output ? dst.start : NULL) == MPI_SUCCESS, &c, "an error");
    sent += messages;
    for (long i = 0; i < whole * parts; i++) /* what follows the result of a reduce-scatter in place is undefined */
        put(c.dst, wanted, i, i < out * parts ? result(&c, rank, size, i) : load(cell_of(c.dst, dst.start, i), c.dst->cell));
    expect(memcmp(dst.memory, wanted.memory, dst.bytes) == 0, &c, "the output or its gaps");
    expect(memcmp(src.memory, kept.memory, src.bytes) == 0, &c, "the input has changed");
    free(src.memory), free(kept.memory), free(dst.memory), free(wanted.memory);
    if (c.count >= 1000)
        MPI_Allreduce(MPI_IN_PLACE, &sent, 1, MPI_LONG, MPI_SUM, c.comm);
    return sent;
}

static call usual(MPI_Comm comm, int count) { return (call){comm, count, 0, 0, layouts + WORD, layouts + WORD, MPI_SUM}; }

static void check_served(call c, int served)
{
    expect((check(c) > 0) == served, &c, served ? "the library ran it" : "the library did not run it");
}

/* Takes every type through both modes, with roots and counts in turn. In mixed calls each rank has another type. */
static void check_types(MPI_Comm comm, int rank, int size, int rounds)
{
    const int counts[] = {0, 1, 2, size, 2 * size + 1, 97, 1001, 3 * size - 1, 4099, 64 * size, 40009};
    static int shift; /* so that each library gets other pairs of type and count */
    shift += 3;
    for (int i = 0; i < rounds; i++) {
        const int type = i / 2 % (LAYOUTS + 1), mixed = type >= TWO_WORDS, choices = kind < BCAST ? 5 : 6;
        call c = usual(comm, counts[(i + size + shift) % 11] + i / 220);
        if (mixed && kind < BCAST && c.count < 1000) /* MPI does not allow that, and MPICH gets it wrong */
            c.count += 1000;
        c.root = i / 3 % size;
        c.in_place = i % 2;
        c.src = c.dst = layouts + (mixed ? PAIR + (rank + i / 2) % choices : type);
        if (mixed && kind > BCAST)
            c.src = layouts + PAIR + (2 * rank + i / 4) % choices;
        if (c.count < 1000 && c.dst == layouts + BACKWARDS) /* Open MPI, which may get the call, fails on that */
            c.dst = layouts + GAPS;
        if (kind <= BCAST || (c.count < 1000 && c.src == layouts + BACKWARDS))
            c.src = c.dst;
        c.op = type == BYTE ? MPI_BXOR : type < PAIR ? MPI_SUM : pair_sum;
        if (c.count >= 1000)
            check_served(c, 1);
        else
            check(c);
    }
}

static void check_memory(int rank, int size)
{
    call c = usual(MPI_COMM_NULL, 1003);
    MPI_Comm_dup(MPI_COMM_WORLD, &c.comm);
    failing = rank == size - 1;
    check_served(c, 0); /* it cannot even start */
    failing = 0;
    check_served(c, 1);
    const long before = allocations;
    check_served(c, 1);
    expect(allocations == before, &c, "it allocates again");
    failing = rank == 0;
    c.count = 30011;
    check(c); /* one that needs scratch goes to the library */
    failing = 0;
    check_served(c, 1);
    MPI_Comm_free(&c.comm);
}

/* The second communicator is likely to get the handle of the first. */
static void check_communicators(int rank, int size)
{
    call c = usual(MPI_COMM_NULL, 1002);
    for (int turn = 0; turn < 2; turn++) {
        MPI_Comm_split(MPI_COMM_WORLD, 0, turn ? rank : -rank, &c.comm);
        check_served(c, 1);
        MPI_Comm_free(&c.comm);
    }
    check_served(usual(MPI_COMM_SELF, 1002), 0);
    if (kind != ALLREDUCE)
        return;
    MPI_Comm half;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, 1 - rank % 2, 7, &c.comm);
    uint32_t ones[1002], sums[1002];
    for (int i = 0; i < c.count; i++)
        ones[i] = 1 + rank % 2;
    invoke(&c, ones, sums);
    expect(sums[c.count - 1] == (uint32_t)(rank % 2 ? (size + 1) / 2 : size / 2 * 2), &c, "between two groups");
    MPI_Comm_free(&c.comm);
    MPI_Comm_free(&half);
}

static void *check_in_thread(void *comm)
{
    for (int i = 0; i < 3; i++)
        check_served(usual(*(MPI_Comm *)comm, 1000 + 3000 * i), 1);
    return NULL;
}

static void check_threads(void)
{
    pthread_t threads[2];
    MPI_Comm comms[2];
    for (int i = 0; i < 2; i++)
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, check_in_thread, &comms[i]);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < 2; i++)
        MPI_Comm_free(&comms[i]);
}

static void check_all(int rank, int size, int rounds, int threads)
{
    if (threads) /* first, so that they race for what is set up once */
        check_threads();
    int nothing, met = 0;
    MPI_Request wildcard;
    call c = usual(MPI_COMM_WORLD, 1004);
    MPI_Irecv(&nothing, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &wildcard);
    check_types(MPI_COMM_WORLD, rank, size, rounds);
    MPI_Test(&wildcard, &met, MPI_STATUS_IGNORE);
    expect(!met, &c, "the application has got one of its messages");
    MPI_Cancel(&wildcard);
    MPI_Wait(&wildcard, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    c.src = c.dst = layouts + PAIR;
    c.op = pair_first;
    if (kind < BCAST)
        check_served(c, 0);
    check_memory(rank, size);
    check_communicators(rank, size);
}

int main(int argc, char **argv)
{
    int rank, size, level;
    const int wanted = getenv("CHECK_THREADS") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
    MPI_Init_thread(&argc, &argv, wanted, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    define_layouts();
    for (int i = 1; i < argc; i++) {
        char name[64];
        const char *path = strchr(argv[i], '=') + 1;
        const int foreign = argv[i][0] == '!';
        subject = argv[i];
        snprintf(name, sizeof name, "collsim_%.*s", (int)(path - 1 - argv[i]) - foreign, argv[i] + foreign);
        kind = ALLREDUCE;
        while (strcmp(name + strlen("collsim_"), names[kind]) != 0)
            kind++;
        function = dlsym(dlopen(path, RTLD_NOW), name);
        call huge = usual(MPI_COMM_WORLD, (1 << 28) + 3);
        huge.in_place = 1;
        huge.src = huge.dst = layouts + (kind == BCAST && rank == 1 ? SWAPPED : kind == BCAST ? PAIR : LONG);
        if (foreign)
            check_served(usual(MPI_COMM_WORLD, 1005), 0);
        else if (getenv("CHECK_HUGE"))
            check_served(huge, 1);
        else
            check_all(rank, size, atoi(getenv("CHECK_ROUNDS")), wanted == MPI_THREAD_MULTIPLE);
    }
    if (rank == 0)
        printf("checked %d\n", argc - 1);
    return MPI_Finalize();
}
