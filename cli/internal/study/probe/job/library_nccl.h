/* The calls of NCCL. Any MPI starts the ranks, one for each GPU. Calls are queued back to back, as a job does. */
#include <cuda_runtime.h>
#include <nccl.h>

#define LIBRARY_QUEUES_CALLS 1
#define LIBRARY_LOOP "back-to-back"

static ncclComm_t communicator;
static cudaStream_t stream;
static float *from, *to;

static void cuda(cudaError_t error) {
    if (error != cudaSuccess) fail("CUDA fails", cudaGetErrorString(error));
}

static void nccl(ncclResult_t result) {
    if (result != ncclSuccess) fail("NCCL fails, or cannot run this algorithm here", ncclGetErrorString(result));
}

static void library_check(int describes) {
    int version;
    nccl(ncclGetVersion(&version));
    if (describes) note("NCCL %d.%d.%d", version / 10000, version / 100 % 100, version % 100);
    if (describes && version < 22400)
        note("before 2.24, NCCL runs its ring without a word where it cannot run the algorithm that is forced");
}

/* library_slots takes a GPU. A rank that sees only one was given its own by the launcher. */
static int library_slots(int on_node, int slot) {
    int gpus;
    cuda(cudaGetDeviceCount(&gpus));
    if (gpus == 1 || slot < gpus) cuda(cudaSetDevice(slot % gpus));
    return gpus > 1 && gpus < on_node ? gpus : on_node;
}

static void library_join(void) {
    ncclUniqueId id;
    if (me == 0) nccl(ncclGetUniqueId(&id));
    MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, team);
    nccl(ncclCommInitRank(&communicator, ranks, id, me));
    cuda(cudaStreamCreate(&stream));
}

static void library_leave(void) {
    nccl(ncclCommDestroy(communicator));
    cuda(cudaStreamDestroy(stream));
}

static void library_load(void) {
    cuda(cudaMalloc((void **)&from, input_floats * sizeof(float)));
    cuda(cudaMalloc((void **)&to, output_floats * sizeof(float)));
    cuda(cudaMemcpy(from, input, input_floats * sizeof(float), cudaMemcpyHostToDevice));
    cuda(cudaMemset(to, 0, output_floats * sizeof(float)));
    cuda(cudaDeviceSynchronize());
}

static void library_fetch(void) { cuda(cudaMemcpy(output, to, output_floats * sizeof(float), cudaMemcpyDeviceToHost)); }

static void library_unload(void) {
    cuda(cudaFree(from));
    cuda(cudaFree(to));
}

static void library_progress(void) {}

static void library_finish(void) { cuda(cudaStreamSynchronize(stream)); }

static void library_barrier(void) { MPI_Barrier(team); }

static void library_call(void) {
    switch (trial.collective) {
    case ALLGATHER: nccl(ncclAllGather(from, to, count, ncclFloat, communicator, stream)); break;
    case ALLREDUCE: nccl(ncclAllReduce(from, to, count, ncclFloat, ncclSum, communicator, stream)); break;
    case BCAST: nccl(ncclBroadcast(from, to, count, ncclFloat, 0, communicator, stream)); break;
    case REDUCE: nccl(ncclReduce(from, to, count, ncclFloat, ncclSum, 0, communicator, stream)); break;
    case REDUCE_SCATTER: nccl(ncclReduceScatter(from, to, count, ncclFloat, ncclSum, communicator, stream)); break;
    default: fail("NCCL has no such collective", names[trial.collective]);
    }
}
