/* bench: times one algorithm of one collective, and prints rows of a measurement table.
 * collsim probe wrote it, and job.sh builds and runs it.
 *
 * usage: bench describe
 *        bench COLLECTIVE ALGORITHM FORCED RUN [NAME=VALUE...] TEAM:BYTES,BYTES... ...
 *
 * Each NAME=VALUE goes into the environment before the library starts, so no launcher has to pass it on.
 * seats.h says what a TEAM is. Rank 0 of a team prints lines that start with "row " or "note ".
 */
#define _GNU_SOURCE
#include <mpi.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum collective {
    LATENCY, ALLGATHER, ALLREDUCE, ALLTOALL, BARRIER, BCAST, FANIN, FANOUT, GATHER, REDUCE, REDUCE_SCATTER, SCATTER
};
static const char *const names[] = {"latency", "allgather", "allreduce", "alltoall", "barrier", "bcast", "fanin",
                                    "fanout", "gather", "reduce", "reduce_scatter", "scatter", NULL};

#ifndef PATIENCE
#define PATIENCE 30 /* seconds without progress, after which the alarm ends this process */
#endif

enum { WARM_UPS = 3, FEWEST_SAMPLES = 5, MOST_SAMPLES = 500, BATCH = 10, PERIOD = 7 };
static const double SECONDS_FOR_A_SIZE = 0.02, LONGEST_CALL = 0.5;

static struct {
    enum collective collective;
    const char *algorithm, *forced, *run;
    char **variables;
    int variable_count;
} trial;

/* The team at work, and its call: count floats for the vector or for each block, with rank 0 as the root. */
static MPI_Comm team;
static int me, ranks, count;
static float *input, *output;
static size_t input_floats, output_floats;

/* A rank spins while it waits, so seconds away from its core show that other work wanted it. */
static struct { double timing, away; } spent;

static void note(const char *format, ...) {
    va_list args;
    va_start(args, format);
    if (me == 0) {
        printf("note ");
        vprintf(format, args);
        printf("\n");
        fflush(stdout);
    }
    va_end(args);
}

static void fail(const char *what, const char *detail) {
    printf("note %s: %s\n", what, detail);
    fflush(stdout);
    MPI_Abort(MPI_COMM_WORLD, 1);
    exit(1);
}

static int is(enum collective c) { return trial.collective == c; }

static int has_data(void) { return !is(BARRIER) && !is(FANIN) && !is(FANOUT); }

#include "library.h"
#include "seats.h"

/* largest leaves the largest of each value on all ranks. The nonblocking call is not one that is forced. */
static void largest(double *values, int n) {
    MPI_Request request;
    MPI_Iallreduce(MPI_IN_PLACE, values, n, MPI_DOUBLE, MPI_MAX, team, &request);
    for (int done = 0; !done; library_progress()) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
}

static float value(int rank, size_t i) { return (float)(1 + (rank + i) % PERIOD); }

static int output_is_right(void) {
    float sums[PERIOD] = {0};
    for (int i = 0; i < PERIOD; i++)
        for (int rank = 0; rank < ranks; rank++) sums[i] += value(rank, i);
    if ((is(GATHER) || is(REDUCE)) && me != 0) return 1;
    if ((is(BCAST) && me == 0) || is(LATENCY)) return 1;
    for (size_t i = 0; i < output_floats; i++) {
        size_t mine = (size_t)me * count;
        float want = sums[i % PERIOD];
        if (is(ALLGATHER) || is(GATHER)) want = value(i / count, i % count);
        if (is(ALLTOALL)) want = value(i / count, mine + i % count);
        if (is(BCAST)) want = value(0, i);
        if (is(REDUCE_SCATTER)) want = sums[(mine + i) % PERIOD];
        if (is(SCATTER)) want = value(0, mine + i);
        if (output[i] != want) return 0;
    }
    return 1;
}

static int is_back_to_back(void) { return is(LATENCY) || is(BARRIER) || LIBRARY_QUEUES_CALLS; }

/* sample returns this rank's seconds for one call. */
static double sample(void) {
    int calls = is_back_to_back() ? BATCH : 1;
    if (is(LATENCY) && count >= 1 << 16) calls = 2;
    library_barrier();
    double start = MPI_Wtime();
    for (int i = 0; i < calls; i++) library_call();
    library_finish();
    return (MPI_Wtime() - start) / calls / (is(LATENCY) ? 2 : 1);
}

static int ascending(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

/* seconds returns the median over the calls of the slowest rank's time, or -1 for a wrong result. */
static double seconds(void) {
    static double times[MOST_SAMPLES];
    for (int i = 0; i < WARM_UPS; i++) {
        alarm(PATIENCE);
        double start = MPI_Wtime();
        sample();
        times[i] = MPI_Wtime() - start;
    }
    largest(times, WARM_UPS);
    qsort(times, WARM_UPS, sizeof *times, ascending);
    double affordable = SECONDS_FOR_A_SIZE / (times[WARM_UPS / 2] + 1e-9);
    int n = affordable > MOST_SAMPLES ? MOST_SAMPLES : affordable < FEWEST_SAMPLES ? FEWEST_SAMPLES : (int)affordable;
    double start = MPI_Wtime(), busy = (double)clock();
    for (int i = 0; i < n; i++) times[i] = sample();
    double elapsed = MPI_Wtime() - start;
    spent.timing += elapsed;
    spent.away += elapsed - ((double)clock() - busy) / CLOCKS_PER_SEC;
    largest(times, n);
    qsort(times, n, sizeof *times, ascending);
    library_fetch();
    double wrong = !output_is_right();
    largest(&wrong, 1);
    return wrong ? -1 : times[n / 2];
}

static void print_row(const struct shape *shape, long bytes, double time) {
    const char *loop = is(LATENCY) ? "ping-pong" : is_back_to_back() ? "back-to-back" : LIBRARY_LOOP;
    const char *quote = strchr(trial.algorithm, ',') ? "\"" : "";
    if (me != 0) return;
    printf("row %s,%s,%s%s%s,%d,%d,%d,%s,%ld,%d,%.4f,%s,%s,%s,%s end\n", names[trial.collective], trial.forced, quote,
           trial.algorithm, quote, ranks, shape->nodes, shape->per_node, is(LATENCY) ? "" : shape->mapping, bytes,
           (int)sizeof(float), time * 1e6, is(LATENCY) ? "half-round-trip" : "max", loop, shape->distance, trial.run);
    fflush(stdout);
}

/* measure prints the row of one size, and says whether to go on to larger ones. */
static int measure(const struct shape *shape, long bytes) {
    alarm(PATIENCE);
    size_t floats = has_data() ? bytes / sizeof(float) : 0;
    input_floats = floats * (is(ALLTOALL) || is(REDUCE_SCATTER) || is(SCATTER) ? ranks : 1);
    output_floats = floats * (is(ALLGATHER) || is(ALLTOALL) || is(GATHER) ? ranks : 1);
    double buffers = (double)(input_floats + output_floats) * sizeof(float);
    if (shape->most_bytes > 0 && (buffers > shape->most_bytes || floats < (size_t)shape->least_floats))
        return buffers <= shape->most_bytes;
    /* The library may need as much again for scratch, and half of the node is left alone. */
    double memory = (double)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    double too_large = 4 * buffers * ((ranks - 1) / shape->nodes + 1) > memory || buffers / sizeof(float) > 2e9;
    largest(&too_large, 1);
    if (too_large) {
        note("sizes from %ld bytes on %d ranks are skipped, since they need too much memory", bytes, ranks);
        return 0;
    }
    count = (int)floats;
    if (posix_memalign((void **)&input, 4096, (input_floats + 1) * sizeof(float)) ||
        posix_memalign((void **)&output, 4096, (output_floats + 1) * sizeof(float)))
        fail("out of memory", "give smaller sizes");
    for (size_t i = 0; i < input_floats; i++) input[i] = value(me, i);
    memset(output, 0, output_floats * sizeof(float));
    library_load();
    double time = seconds();
    library_unload();
    free(input);
    free(output);
    if (time < 0)
        note("%ld bytes on %d ranks are skipped, since the result is WRONG", bytes, ranks);
    else
        print_row(shape, bytes, time);
    if (time > LONGEST_CALL)
        note("any sizes above %ld bytes on %d ranks are skipped, since a call takes %.1f s", bytes, ranks, time);
    return time <= LONGEST_CALL;
}

/* rejoin waits for all ranks without spinning, which would slow those at work. */
static void rejoin(void) {
    MPI_Request request;
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    for (int done = 0; !done;) {
        for (int i = 0; i < 20 && !done; i++) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        if (!done) nanosleep(&(struct timespec){0, 2000000}, NULL);
    }
}

static void measure_team(const struct shape *shape, const char *sizes) {
    int place = place_in(shape);
    alarm(PATIENCE);
    MPI_Comm_split(MPI_COMM_WORLD, place < 0 ? MPI_UNDEFINED : 0, place, &team);
    if (place >= 0) {
        me = place;
        ranks = shape->ranks;
        library_join();
        for (char *end = (char *)sizes; *end && measure(shape, strtol(end + 1, &end, 10));) continue;
        double away = spent.away / (spent.timing + 0.01);
        largest(&away, 1);
        if (away > 0.1) note("these times are not to be trusted, since ranks shared their cores with other work");
        spent.timing = spent.away = 0;
        library_leave();
        MPI_Comm_free(&team);
    }
    alarm(0); /* the team's own alarms end a hang */
    rejoin();
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
}

static int read_trial(int argc, char **argv) {
    int i = 5;
    while (names[trial.collective] && strcmp(names[trial.collective], argv[1])) trial.collective++;
    if (argc < i || !names[trial.collective]) {
        fprintf(stderr, "bench: these arguments name no trial: run job.sh instead\n");
        exit(2);
    }
    trial.algorithm = argv[2];
    trial.forced = argv[3];
    trial.run = argv[4];
    trial.variables = argv + i;
    for (; i < argc && strchr(argv[i], '='); i++) putenv(argv[i]);
    trial.variable_count = i - 5;
    return i;
}

int main(int argc, char **argv) {
    int describes = argc < 2 || !strcmp(argv[1], "describe");
    int first_team = describes ? argc : read_trial(argc, argv);
    alarm(3 * PATIENCE); /* a large job is slow to start */
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    find_seats();
    library_check(describes);
    if (describes) describe_seats();
    for (int i = first_team; i < argc; i++) {
        struct shape shapes[MOST_SHAPES];
        int n = find_shapes(argv[i], shapes);
        for (int j = 0; j < n; j++) measure_team(&shapes[j], strchr(argv[i], ':'));
    }
    alarm(PATIENCE);
    return MPI_Finalize();
}
