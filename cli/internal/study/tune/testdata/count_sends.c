/* count_sends: make collective calls on floats, and print what Open MPI sends for each.
 *
 * usage: mpirun ... count_sends RANKS_PER_NODE COLL COUNT [COLL COUNT ...]
 * Rank 0 prints lines of: call, source, destination, messages, bytes.
 *
 * It stands in front of the point-to-point layer, since the monitoring of 4.1 can only be read once,
 * at the end of a job. Not every package has Open MPI's private headers, so it declares what it needs.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <mpi.h>

enum { MAX_RANKS = 16, FIRST_SEND = OMPI_MAJOR_VERSION < 5 ? 9 : 10 };

typedef int isend_t(const void *, size_t, MPI_Datatype, int, int, int, MPI_Comm, MPI_Request *);
typedef int send_t(const void *, size_t, MPI_Datatype, int, int, int, MPI_Comm);
typedef struct { isend_t *isend_init, *isend; send_t *send; } sends_t;
typedef struct { char list_item[40]; uint32_t job, rank, architecture; uint16_t locality; } proc_t;

extern void *mca_pml[];
extern proc_t **ompi_proc_world(size_t *size);

static sends_t real;
static unsigned long sent[MAX_RANKS][2];

static void note(int to, size_t count, MPI_Datatype type, MPI_Comm comm) {
    int size, rank;
    MPI_Group group, world;
    MPI_Comm_group(comm, &group);
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_translate_ranks(group, 1, &to, world, &rank);
    MPI_Type_size(type, &size);
    sent[rank][0]++;
    sent[rank][1] += count * size;
}

static int on_isend(const void *data, size_t count, MPI_Datatype type, int to, int tag, int mode, MPI_Comm comm,
                    MPI_Request *request) {
    note(to, count, type, comm);
    return real.isend(data, count, type, to, tag, mode, comm, request);
}

static int on_send(const void *data, size_t count, MPI_Datatype type, int to, int tag, int mode, MPI_Comm comm) {
    note(to, count, type, comm);
    return real.send(data, count, type, to, tag, mode, comm);
}

/* The linear alltoall makes persistent requests, and starts each once. */
static int on_isend_init(const void *data, size_t count, MPI_Datatype type, int to, int tag, int mode, MPI_Comm comm,
                         MPI_Request *request) {
    note(to, count, type, comm);
    return real.isend_init(data, count, type, to, tag, mode, comm, request);
}

/* on_nodes returns a communicator that takes every ppn ranks for a node. */
static MPI_Comm on_nodes(int me, int ppn) {
    size_t ranks;
    MPI_Comm comm;
    proc_t **procs = ompi_proc_world(&ranks);
    for (size_t r = 0; r < ranks; r++) {
        if (procs[r]->rank != r) MPI_Abort(MPI_COMM_WORLD, 3); /* the layout has changed */
        if ((int)r / ppn != me / ppn) procs[r]->locality = 0;
    }
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    return comm;
}

static void call(const char *name, int count, int ranks, MPI_Comm comm) {
    float *src = calloc((size_t)count * ranks, sizeof *src), *dst = calloc((size_t)count * ranks, sizeof *dst);
    int counts[MAX_RANKS];
    for (int i = 0; i < ranks; i++) counts[i] = count;
    if (!strcmp(name, "allgather")) MPI_Allgather(src, count, MPI_FLOAT, dst, count, MPI_FLOAT, comm);
    if (!strcmp(name, "allreduce")) MPI_Allreduce(src, dst, count, MPI_FLOAT, MPI_SUM, comm);
    if (!strcmp(name, "alltoall")) MPI_Alltoall(src, count, MPI_FLOAT, dst, count, MPI_FLOAT, comm);
    if (!strcmp(name, "barrier")) MPI_Barrier(comm);
    if (!strcmp(name, "bcast")) MPI_Bcast(dst, count, MPI_FLOAT, 0, comm);
    if (!strcmp(name, "gather")) MPI_Gather(src, count, MPI_FLOAT, dst, count, MPI_FLOAT, 0, comm);
    if (!strcmp(name, "reduce")) MPI_Reduce(src, dst, count, MPI_FLOAT, MPI_SUM, 0, comm);
    if (!strcmp(name, "reduce_scatter")) MPI_Reduce_scatter(src, dst, counts, MPI_FLOAT, MPI_SUM, comm);
    if (!strcmp(name, "scatter")) MPI_Scatter(src, count, MPI_FLOAT, dst, count, MPI_FLOAT, 0, comm);
    free(src);
    free(dst);
}

int main(int argc, char **argv) {
    int me, ranks;
    sends_t *layer = (sends_t *)&mca_pml[FIRST_SEND];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (ranks > MAX_RANKS) MPI_Abort(MPI_COMM_WORLD, 2);
    MPI_Comm comm = on_nodes(me, atoi(argv[1]));
    real = *layer;
    for (int i = 2; i + 1 < argc; i += 2) {
        unsigned long all[MAX_RANKS][MAX_RANKS][2];
        call(argv[i], atoi(argv[i + 1]), ranks, comm); /* on its first call han sets up its communicators */
        memset(sent, 0, sizeof sent);
        *layer = (sends_t){on_isend_init, on_isend, on_send};
        call(argv[i], atoi(argv[i + 1]), ranks, comm);
        *layer = real;
        MPI_Gather(sent, 2 * MAX_RANKS, MPI_UNSIGNED_LONG, all, 2 * MAX_RANKS, MPI_UNSIGNED_LONG, 0, MPI_COMM_WORLD);
        for (int from = 0; me == 0 && from < ranks; from++)
            for (int to = 0; to < ranks; to++)
                if (all[from][to][0]) printf("%d %d %d %lu %lu\n", i / 2 - 1, from, to, all[from][to][0], all[from][to][1]);
    }
    return MPI_Finalize();
}
