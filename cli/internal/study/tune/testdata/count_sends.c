/* count_sends: make collective calls on floats, and print what Open MPI sends for each.
 *
 * usage: mpirun ... count_sends COLL COUNT [COLL COUNT ...]
 * Rank 0 prints lines of: call, source, destination, messages, bytes.
 *
 * It stands in front of the point-to-point layer, since the monitoring of 4.1
 * can only be read once, at the end of a job.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <ompi_config.h>
#include <mpi.h>
#include <ompi/mca/pml/pml.h>

enum { MAX_RANKS = 16 };

static mca_pml_base_module_t real;
static unsigned long sent[MAX_RANKS][2];

static void note(int to, size_t count, MPI_Datatype type) {
    int size;
    MPI_Type_size(type, &size);
    sent[to][0]++;
    sent[to][1] += count * size;
}

static int on_isend(const void *data, size_t count, MPI_Datatype type, int to, int tag, mca_pml_base_send_mode_t mode,
                    MPI_Comm comm, MPI_Request *request) {
    note(to, count, type);
    return real.pml_isend(data, count, type, to, tag, mode, comm, request);
}

static int on_send(const void *data, size_t count, MPI_Datatype type, int to, int tag, mca_pml_base_send_mode_t mode, MPI_Comm comm) {
    note(to, count, type);
    return real.pml_send(data, count, type, to, tag, mode, comm);
}

/* The linear alltoall makes persistent requests, and starts each once. */
static int on_isend_init(const void *data, size_t count, MPI_Datatype type, int to, int tag, mca_pml_base_send_mode_t mode,
                         MPI_Comm comm, MPI_Request *request) {
    note(to, count, type);
    return real.pml_isend_init(data, count, type, to, tag, mode, comm, request);
}

static void call(const char *name, int count, int ranks) {
    float *src = calloc((size_t)count * ranks, sizeof *src), *dst = calloc((size_t)count * ranks, sizeof *dst);
    int counts[MAX_RANKS];
    for (int i = 0; i < ranks; i++) counts[i] = count;
    if (!strcmp(name, "allgather")) MPI_Allgather(src, count, MPI_FLOAT, dst, count, MPI_FLOAT, MPI_COMM_WORLD);
    if (!strcmp(name, "allreduce")) MPI_Allreduce(src, dst, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    if (!strcmp(name, "alltoall")) MPI_Alltoall(src, count, MPI_FLOAT, dst, count, MPI_FLOAT, MPI_COMM_WORLD);
    if (!strcmp(name, "bcast")) MPI_Bcast(dst, count, MPI_FLOAT, 0, MPI_COMM_WORLD);
    if (!strcmp(name, "reduce_scatter")) MPI_Reduce_scatter(src, dst, counts, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    free(src);
    free(dst);
}

int main(int argc, char **argv) {
    int me, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (ranks > MAX_RANKS) MPI_Abort(MPI_COMM_WORLD, 2);
    real = mca_pml;
    for (int i = 1; i + 1 < argc; i += 2) {
        unsigned long all[MAX_RANKS][MAX_RANKS][2];
        memset(sent, 0, sizeof sent);
        mca_pml.pml_isend = on_isend, mca_pml.pml_send = on_send, mca_pml.pml_isend_init = on_isend_init;
        call(argv[i], atoi(argv[i + 1]), ranks);
        mca_pml = real;
        MPI_Gather(sent, 2 * MAX_RANKS, MPI_UNSIGNED_LONG, all, 2 * MAX_RANKS, MPI_UNSIGNED_LONG, 0, MPI_COMM_WORLD);
        for (int from = 0; me == 0 && from < ranks; from++)
            for (int to = 0; to < ranks; to++)
                if (all[from][to][0]) printf("%d %d %d %lu %lu\n", i / 2, from, to, all[from][to][0], all[from][to][1]);
    }
    return MPI_Finalize();
}
