/* Functions named ok_ are right. The others have the fault that their name starts with, or are refused. */
#include <assert.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TEAM int rank, size, width; MPI_Comm_rank(comm, &rank); MPI_Comm_size(comm, &size); MPI_Type_size(type, &width)
#define BCAST(name) int name##_bcast(void *buf, int n, MPI_Datatype type, int root, MPI_Comm comm)
#define ALLREDUCE(name, T) int name##_allreduce(const T *in, T *out, size_t n, MPI_Datatype type, MPI_Op op, MPI_Comm comm)

static void fan_out(void *buf, int n, MPI_Datatype type, int root, MPI_Comm comm)
{
    TEAM;
    for (int peer = 0; peer < size && rank == root; peer++)
        if (peer != root)
            MPI_Send(buf, n, type, peer, 3, comm);
    if (rank != root)
        MPI_Recv(buf, n, type, root, 3, comm, MPI_STATUS_IGNORE);
}

ALLREDUCE(ok_by_node, void)
{
    static int key = MPI_KEYVAL_INVALID;
    MPI_Comm *pair;
    int found, local;
    if (key == MPI_KEYVAL_INVALID)
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL);
    MPI_Comm_get_attr(comm, key, &pair, &found);
    if (!found) {
        pair = malloc(2 * sizeof *pair);
        MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &pair[0]);
        MPI_Comm_rank(pair[0], &local);
        MPI_Comm_split(comm, local ? MPI_UNDEFINED : 0, 0, &pair[1]);
        MPI_Comm_set_attr(comm, key, pair);
    }
    MPI_Comm_rank(pair[0], &local);
    MPI_Reduce(local && in == MPI_IN_PLACE ? out : in, out, n, type, op, 0, pair[0]);
    if (local == 0)
        MPI_Allreduce(MPI_IN_PLACE, out, n, type, op, pair[1]);
    return MPI_Bcast(out, n, type, 0, pair[0]);
}

BCAST(ok_strided)
{
    TEAM;
    MPI_Datatype even, odd;
    MPI_Comm own;
    MPI_Comm_dup(comm, &own);
    MPI_Type_vector((n + 1) / 2, 1, 2, type, &even);
    MPI_Type_vector(n / 2, 1, 2, type, &odd);
    MPI_Type_commit(&even);
    MPI_Type_commit(&odd);
    fan_out(buf, 1, even, root, own);
    fan_out((char *)buf + width, 1, odd, root, own);
    return MPI_Comm_free(&own);
}

ALLREDUCE(ok_own_sum, double)
{
    TEAM;
    double room[size * n + 1], *all = room;
    MPI_Allgather(in == MPI_IN_PLACE ? out : in, n, type, all, n, type, comm);
    for (size_t i = 0; i < n; i++) {
        double sum = 0;
        for (int r = 0; r < size; r++)
            sum += all[r * n + i];
        out[i] = sum;
    }
    return MPI_SUCCESS;
}

BCAST(ok_any_source)
{
    TEAM;
    if (rank == root)
        fan_out(buf, n, type, root, comm);
    return rank == root ? 0 : MPI_Recv(buf, n, type, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, MPI_STATUS_IGNORE);
}

int ok_alltoallv(const void *in, const int *sent, const int *from, MPI_Datatype as, void *out, const int *counts,
                 const int *to, MPI_Datatype type, MPI_Comm comm)
{
    return MPI_Alltoallv(in, sent, from, as, out, counts, to, type, comm);
}

int ok_scatterv(const void *in, const int *counts, const int *from, MPI_Datatype as, void *out, int n,
                MPI_Datatype type, int root, MPI_Comm comm)
{
    return MPI_Scatterv(in, counts, from, as, out, n, type, root, comm);
}

int ok_reduce_scatter(const void *in, void *out, const int *counts, MPI_Datatype type, MPI_Op op, MPI_Comm comm)
{
    return MPI_Reduce_scatter(in, out, counts, type, op, comm);
}

BCAST(out_of_bounds_kept)
{
    TEAM;
    static char *kept;
    if (!kept)
        kept = malloc((size_t)n * width);
    fan_out(buf, n, type, root, comm);
    memcpy(kept, buf, (size_t)n * width);
    return MPI_SUCCESS;
}

BCAST(race_forgotten)
{
    TEAM;
    MPI_Request request;
    for (int peer = 0; peer < size && rank == root; peer++)
        if (peer != root)
            MPI_Isend(buf, n, type, peer, 0, comm, &request);
    return rank == root ? 0 : MPI_Recv(buf, n, type, root, 0, comm, MPI_STATUS_IGNORE);
}

BCAST(panic_assert)
{
    assert(n != 2);
    fan_out(buf, n, type, root, comm);
    return MPI_SUCCESS;
}

BCAST(timeout_loop)
{
    for (int i = 0; i < n;)
        i *= 2;
    return MPI_SUCCESS;
}

ALLREDUCE(refused_branch, long)
{
    MPI_Allreduce(in, out, n, type, op, comm);
    for (size_t i = 0; i < n; i++) {
        long x = out[i];
        out[i] = x == 7 ? 0 : x;
    }
    return MPI_SUCCESS;
}

BCAST(refused_call) { return MPI_Win_fence(0, 0); }

BCAST(ok_groups)
{
    TEAM;
    static long calls;
    __atomic_fetch_add(&calls, 1, __ATOMIC_RELAXED);
    MPI_Group all, others;
    MPI_Comm rest;
    const int next = (root + 1) % size;
    int leader;
    MPI_Comm_group(comm, &all);
    MPI_Group_excl(all, 1, &root, &others);
    MPI_Group_translate_ranks(all, 1, &next, others, &leader);
    MPI_Comm_create(comm, others, &rest);
    if (rank == root)
        return size > 1 ? MPI_Send(buf, n, type, next, 0, comm) : MPI_SUCCESS;
    if (rank == next)
        MPI_Recv(buf, n, type, root, 0, comm, MPI_STATUS_IGNORE);
    return MPI_Bcast(buf, n, type, leader, rest);
}

BCAST(out_of_bounds_static)
{
    TEAM;
    static char before[4096], small[16], after[4096];
    if ((size_t)n * width <= 64)
        memcpy(small, buf, (size_t)n * width);
    return MPI_Bcast(buf, n, type, root, comm) + before[0] + after[0];
}

BCAST(timeout_blocked) { for (;;) pause(); }

/* The rounds of the second loop depend on each other, so they cannot be taken side by side. */
ALLREDUCE(ok_loops, long)
{
    long *room = malloc((2 * n + 1) * sizeof *room), *copy = room + n + 1;
    MPI_Allreduce(in == MPI_IN_PLACE ? out : in, copy, n, type, op, comm);
    for (size_t i = 0; i < n; i++) {
        room[i + 1] = copy[n - 1 - i];
        out[i] = copy[i];
    }
    room[0] = n > 0 ? out[0] : 0;
    for (size_t i = 0; i + 1 < n; i++) {
        out[i] = room[i];
        room[i + 1] = copy[i + 1];
    }
    return MPI_SUCCESS;
}

BCAST(ok_narrow)
{
    TEAM;
    assert(size == 3 && root == 0);
    return n == 2 ? MPI_ERR_COUNT : MPI_Bcast(buf, n, type, root, comm);
}
