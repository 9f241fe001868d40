/* The collectives that the user's function calls, as plain trees and exchanges. They reduce in rank order. */
#include "recorder.h"

/* One collective's messages have a tag of their own, so that ranks which call different ones do not match. */
enum tag { BARRIER, BCAST, REDUCTION, SCAN, GATHER, SCATTER, ALLGATHER, ALLTOALL };

typedef struct {
    Comm *comm;
    enum tag tag;
    Requests open;
} Call;

/* A buffer with a block for each rank. Without counts, all blocks have the same count and lie in a row. */
typedef struct {
    const void *start;
    MPI_Datatype type;
    long count;
    const int *counts, *offsets;
} Blocks;

typedef struct {
    void *start;
    long count;
    MPI_Datatype type;
} Block;

static Block block(Blocks all, long i)
{
    long offset = all.counts ? all.offsets[i] : i * all.count;
    return (Block){(char *)all.start + offset * extent_of(all.type), all.counts ? all.counts[i] : all.count, all.type};
}

static Call begin_call(MPI_Comm handle, enum tag tag, int root)
{
    Comm *comm = comm_of(handle);
    if (root < 0 || root >= comm->size)
        stop(CRASHED, "names the root %d, but its communicator has the ranks 0 to %d", root, comm->size - 1);
    world.traits |= NESTED;
    return (Call){comm, tag, {0}};
}

static void exchange(Call *call, enum step_kind kind, Block b, int peer)
{
    Request *request = post(kind, b.start, b.count, b.type, peer, call->tag, call->comm, call->comm->context + 1);
    APPEND(call->open, request);
}

static int await_all(Call *call)
{
    EACH(request, call->open) {
        complete(*request, NULL);
        if ((*request)->kind == RECV && (*request)->partner->length != (*request)->length)
            stop(SIZE_MISMATCH, "expects %ld bytes in a collective, but rank %d gives %ld", (*request)->length,
                 (*request)->peer, (*request)->partner->length);
    }
    call->open.len = 0;
    return MPI_SUCCESS;
}

static void transfer_now(Call *call, enum step_kind kind, Block b, int peer)
{
    exchange(call, kind, b, peer);
    await_all(call);
}

static void copy_block(Block to, Block from)
{
    copy_typed(to.start, to.count, to.type, from.start, from.count, from.type);
}

static Block room_for(Block like)
{
    return (Block){allocate(like.count * extent_of(like.type)), like.count, like.type};
}

static Block copy_of(Block original)
{
    Block copy = room_for(original);
    copy_block(copy, original);
    return copy;
}

static Block input(const void *in, void *out, long count, MPI_Datatype type)
{
    return (Block){in == MPI_IN_PLACE ? out : (void *)in, count, type};
}

static int broadcast(Call call, Block b, int root)
{
    int size = call.comm->size, place = (call.comm->rank - root + size) % size, bit = 1;
    while (bit < size && !(place & bit))
        bit *= 2;
    if (place > 0)
        transfer_now(&call, RECV, b, (place - bit + root) % size);
    for (bit /= 2; bit > 0; bit /= 2)
        if (place + bit < size)
            exchange(&call, SEND, b, (place + bit + root) % size);
    return await_all(&call);
}

/* Returns where rank 0 has the result. */
static Block reduce_to_first(Call *call, Block mine, MPI_Op op)
{
    int rank = call->comm->rank, bit = 1;
    for (; !(rank & bit) && bit < call->comm->size; bit *= 2) {
        if (rank + bit >= call->comm->size)
            continue;
        Block later = room_for(mine);
        transfer_now(call, RECV, later, rank + bit);
        reduce(mine.start, later.start, mine.count, mine.type, op);
        mine = later;
    }
    if (rank > 0)
        transfer_now(call, SEND, mine, rank - bit);
    return mine;
}

/* A gather if the root receives, and a scatter if it sends. */
static int with_root(Call call, enum step_kind root_does, Block mine, Blocks all, int root)
{
    if (call.comm->rank != root) {
        exchange(&call, root_does == SEND ? RECV : SEND, mine, root);
        return await_all(&call);
    }
    if (mine.start != MPI_IN_PLACE && root_does == SEND)
        copy_block(mine, block(all, root));
    if (mine.start != MPI_IN_PLACE && root_does == RECV)
        copy_block(block(all, root), mine);
    for (int peer = 0; peer < call.comm->size; peer++)
        if (peer != root)
            exchange(&call, root_does, block(all, peer), peer);
    return await_all(&call);
}

static int gather_all(Call call, Block mine, Blocks all)
{
    int rank = call.comm->rank, size = call.comm->size;
    if (mine.start != MPI_IN_PLACE)
        copy_block(block(all, rank), mine);
    for (int step = 0; step < size - 1; step++) {
        exchange(&call, SEND, block(all, (rank - step + size) % size), (rank + 1) % size);
        transfer_now(&call, RECV, block(all, (rank - step - 1 + size) % size), (rank - 1 + size) % size);
    }
    return MPI_SUCCESS;
}

static int exchange_all(Call call, Blocks out, Blocks in)
{
    int rank = call.comm->rank, size = call.comm->size;
    for (int step = 0; step < size; step++) {
        int peer = (step - rank + size) % size;
        Block given = out.start == MPI_IN_PLACE ? copy_of(block(in, peer)) : block(out, peer);
        if (peer == rank) {
            copy_block(block(in, peer), given);
            continue;
        }
        exchange(&call, SEND, given, peer);
        transfer_now(&call, RECV, block(in, peer), peer);
    }
    return MPI_SUCCESS;
}

static int scan(Call call, Block mine, Block out, MPI_Op op, bool includes_own)
{
    int rank = call.comm->rank;
    Block sum = copy_of(mine), earlier = room_for(mine);
    if (rank > 0) {
        transfer_now(&call, RECV, earlier, rank - 1);
        reduce(earlier.start, sum.start, sum.count, sum.type, op);
    }
    if (rank + 1 < call.comm->size)
        transfer_now(&call, SEND, sum, rank + 1);
    if (includes_own || rank > 0)
        copy_block(out, includes_own ? sum : earlier);
    return MPI_SUCCESS;
}

static int reduce_and_scatter(Call call, const void *in, void *out, Blocks all, long total, MPI_Op op)
{
    Block mine = {out, block(all, call.comm->rank).count, all.type};
    all.start = reduce_to_first(&call, input(in, out, total, all.type), op).start;
    return with_root(call, SEND, mine, all, 0);
}

int MPI_Barrier(MPI_Comm comm)
{
    ENTER();
    Call call = begin_call(comm, BARRIER, 0);
    Block nothing = {NULL, 0, MPI_BYTE};
    reduce_to_first(&call, nothing, MPI_BOR);
    return broadcast(call, nothing, 0);
}

int MPI_Bcast(void *at, int count, MPI_Datatype type, int root, MPI_Comm comm)
{
    ENTER();
    return broadcast(begin_call(comm, BCAST, root), (Block){at, count, type}, root);
}

int MPI_Reduce(const void *in, void *out, int count, MPI_Datatype type, MPI_Op op, int root, MPI_Comm comm)
{
    ENTER();
    Call call = begin_call(comm, REDUCTION, root);
    int rank = call.comm->rank;
    if (in == MPI_IN_PLACE && rank != root)
        stop(CRASHED, "passes MPI_IN_PLACE to MPI_Reduce, which only the root may");
    Block sum = reduce_to_first(&call, input(in, out, count, type), op), result = {out, count, type};
    if (rank == 0 && root == 0)
        copy_block(result, sum);
    else if (rank == 0)
        exchange(&call, SEND, sum, root);
    else if (rank == root)
        exchange(&call, RECV, result, 0);
    return await_all(&call);
}

int MPI_Allreduce(const void *in, void *out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm)
{
    ENTER();
    Call call = begin_call(comm, REDUCTION, 0);
    Block sum = reduce_to_first(&call, input(in, out, count, type), op), result = {out, count, type};
    if (call.comm->rank == 0)
        copy_block(result, sum);
    return broadcast(call, result, 0);
}

int MPI_Scan(const void *in, void *out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm)
{
    ENTER();
    return scan(begin_call(comm, SCAN, 0), input(in, out, count, type), (Block){out, count, type}, op, true);
}

int MPI_Exscan(const void *in, void *out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm)
{
    ENTER();
    return scan(begin_call(comm, SCAN, 0), input(in, out, count, type), (Block){out, count, type}, op, false);
}

int MPI_Reduce_scatter(const void *in, void *out, const int *counts, MPI_Datatype type, MPI_Op op, MPI_Comm comm)
{
    ENTER();
    Call call = begin_call(comm, REDUCTION, 0);
    int offsets[call.comm->size];
    long total = 0;
    for (int i = 0; i < call.comm->size; i++) {
        offsets[i] = total;
        total += counts[i];
    }
    if (total > INT32_MAX)
        stop(TOO_LARGE, "gives MPI_Reduce_scatter more than 2^31 elements");
    return reduce_and_scatter(call, in, out, (Blocks){NULL, type, 0, counts, offsets}, total, op);
}

int MPI_Reduce_scatter_block(const void *in, void *out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm)
{
    ENTER();
    Call call = begin_call(comm, REDUCTION, 0);
    return reduce_and_scatter(call, in, out, (Blocks){NULL, type, count}, (long)count * call.comm->size, op);
}

int MPI_Gather(const void *in, int in_count, MPI_Datatype in_type, void *out, int count, MPI_Datatype type, int root,
               MPI_Comm comm)
{
    ENTER();
    Block mine = {(void *)in, in_count, in_type};
    return with_root(begin_call(comm, GATHER, root), RECV, mine, (Blocks){out, type, count}, root);
}

int MPI_Gatherv(const void *in, int in_count, MPI_Datatype in_type, void *out, const int *counts, const int *offsets,
                MPI_Datatype type, int root, MPI_Comm comm)
{
    ENTER();
    Block mine = {(void *)in, in_count, in_type};
    return with_root(begin_call(comm, GATHER, root), RECV, mine, (Blocks){out, type, 0, counts, offsets}, root);
}

int MPI_Scatter(const void *in, int count, MPI_Datatype type, void *out, int out_count, MPI_Datatype out_type, int root,
                MPI_Comm comm)
{
    ENTER();
    Block mine = {out, out_count, out_type};
    return with_root(begin_call(comm, SCATTER, root), SEND, mine, (Blocks){in, type, count}, root);
}

int MPI_Scatterv(const void *in, const int *counts, const int *offsets, MPI_Datatype type, void *out, int out_count,
                 MPI_Datatype out_type, int root, MPI_Comm comm)
{
    ENTER();
    Block mine = {out, out_count, out_type};
    return with_root(begin_call(comm, SCATTER, root), SEND, mine, (Blocks){in, type, 0, counts, offsets}, root);
}

int MPI_Allgather(const void *in, int in_count, MPI_Datatype in_type, void *out, int count, MPI_Datatype type,
                  MPI_Comm comm)
{
    ENTER();
    Block mine = {(void *)in, in_count, in_type};
    return gather_all(begin_call(comm, ALLGATHER, 0), mine, (Blocks){out, type, count});
}

int MPI_Allgatherv(const void *in, int in_count, MPI_Datatype in_type, void *out, const int *counts,
                   const int *offsets, MPI_Datatype type, MPI_Comm comm)
{
    ENTER();
    Block mine = {(void *)in, in_count, in_type};
    return gather_all(begin_call(comm, ALLGATHER, 0), mine, (Blocks){out, type, 0, counts, offsets});
}

int MPI_Alltoall(const void *in, int in_count, MPI_Datatype in_type, void *out, int count, MPI_Datatype type,
                 MPI_Comm comm)
{
    ENTER();
    return exchange_all(begin_call(comm, ALLTOALL, 0), (Blocks){in, in_type, in_count}, (Blocks){out, type, count});
}

int MPI_Alltoallv(const void *in, const int *in_counts, const int *in_offsets, MPI_Datatype in_type, void *out,
                  const int *counts, const int *offsets, MPI_Datatype type, MPI_Comm comm)
{
    ENTER();
    Blocks given = {in, in_type, 0, in_counts, in_offsets};
    return exchange_all(begin_call(comm, ALLTOALL, 0), given, (Blocks){out, type, 0, counts, offsets});
}
