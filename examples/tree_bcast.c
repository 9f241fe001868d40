#include <mpi.h>
int my_bcast(void *buf, int count, MPI_Datatype type, int root, MPI_Comm comm) {
    int rank, size;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    int me = (rank - root + size) % size;
    if (me > 0) MPI_Recv(buf, count, type, ((me - 1) / 2 + root) % size, 0, comm, MPI_STATUS_IGNORE);
    for (int child = 2 * me + 1; child <= 2 * me + 2 && child < size; child++)
        MPI_Send(buf, count, type, (child + root) % size, 0, comm);
    return MPI_SUCCESS;
}
