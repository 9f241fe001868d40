/* A one-way ring allreduce of 1 MiB, for SMPI. With an argument it is the
 * library's own, on real buffers. Without, only its messages are sent and all
 * ranks share their memory, which is the least that the simulator can take. */
#include <mpi.h>
#include <stdlib.h>

enum { BYTES = 1 << 20 };

int main(int argc, char **argv) {
  int me, p;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &me);
  MPI_Comm_size(MPI_COMM_WORLD, &p);
  if (argc > 1) {
    float *in = calloc(1, BYTES), *out = calloc(1, BYTES);
    MPI_Allreduce(in, out, BYTES / sizeof(float), MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    return MPI_Finalize();
  }
  int block = BYTES / p;
  char *data = SMPI_SHARED_MALLOC(2 * block);
  for (int step = 0; step < 2 * (p - 1); step++)
    MPI_Sendrecv(data, block, MPI_BYTE, (me + 1) % p, 0, data + block, block, MPI_BYTE,
                 (me + p - 1) % p, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  SMPI_SHARED_FREE(data);
  return MPI_Finalize();
}
