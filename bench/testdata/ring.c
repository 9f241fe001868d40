/* The messages of a one-way ring allreduce of 1 MiB, for SMPI. Nothing is
 * reduced, and all ranks share their memory, which spares the simulator both. */
#include <mpi.h>

int main(int argc, char **argv) {
  int me, p;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &me);
  MPI_Comm_size(MPI_COMM_WORLD, &p);
  int block = (1 << 20) / p;
  char *data = SMPI_SHARED_MALLOC(2 * block);
  for (int step = 0; step < 2 * (p - 1); step++)
    MPI_Sendrecv(data, block, MPI_BYTE, (me + 1) % p, 0, data + block, block, MPI_BYTE,
                 (me + p - 1) % p, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  SMPI_SHARED_FREE(data);
  return MPI_Finalize();
}
