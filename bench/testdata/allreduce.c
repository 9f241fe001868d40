/* Times MPI_Allreduce as collsim run does: a barrier before each repeat, the
 * slowest rank's time, and the median of the repeats. Prints ns for each size in bytes. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static int ascending(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

int main(int argc, char **argv) {
	int rank;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	for (int arg = 1; arg < argc; arg++) {
		size_t bytes = atol(argv[arg]);
		int count = bytes / sizeof(float), repeats = bytes > 1 << 20 ? 30 : 300;
		float *src = aligned_alloc(4096, bytes), *dst = aligned_alloc(4096, bytes);
		double times[300];
		for (int i = 0; i < count; i++) src[i] = dst[i] = i % 100;
		for (int i = -repeats / 5; i < repeats; i++) {
			MPI_Barrier(MPI_COMM_WORLD);
			double start = MPI_Wtime();
			MPI_Allreduce(src, dst, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
			if (i >= 0) times[i] = MPI_Wtime() - start;
		}
		MPI_Allreduce(MPI_IN_PLACE, times, repeats, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
		qsort(times, repeats, sizeof *times, ascending);
		if (rank == 0) printf("%.0f\n", 1e9 * times[repeats / 2]);
		free(src);
		free(dst);
	}
	return MPI_Finalize();
}
