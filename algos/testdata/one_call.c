/* one_call: make one collective call on int32 elements, for Open MPI's monitoring to count.
 *
 * usage: mpirun ... one_call bcast|allreduce COUNT ROOT
 */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv) {
    if (argc != 4)
        return 2;
    int count = atoi(argv[2]), root = atoi(argv[3]);
    int *src = calloc(count + 1, sizeof *src), *dst = calloc(count + 1, sizeof *dst);
    MPI_Init(&argc, &argv);
    if (strcmp(argv[1], "bcast") == 0)
        MPI_Bcast(dst, count, MPI_INT32_T, root, MPI_COMM_WORLD);
    else
        MPI_Allreduce(src, dst, count, MPI_INT32_T, MPI_SUM, MPI_COMM_WORLD);
    return MPI_Finalize();
}
