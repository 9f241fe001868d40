/* Times a collective as a preloaded library runs it, and as MPI itself does, in turns. It takes the collective's name
 * and sizes in bytes, and prints a ratio for each size, in thousandths. A round gives the ratio of the shortest
 * turns, and the median round counts, since a shared machine has lucky moments too. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROUNDS = 15 };

static int ascending(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

#define EITHER(name, ...) (ours ? MPI_##name(__VA_ARGS__, MPI_COMM_WORLD) : PMPI_##name(__VA_ARGS__, MPI_COMM_WORLD))

/* The root alternates, so that a rank cannot run ahead. */
static double turn(const char *kind, int ours, float *src, float *dst, int n, int repeats) {
	const int which = !strcmp(kind, "allreduce") ? 0 : !strcmp(kind, "reduce") ? 1 : !strcmp(kind, "bcast") ? 2
	                : !strcmp(kind, "allgather") ? 3 : !strcmp(kind, "alltoall") ? 4 : 5;
	MPI_Barrier(MPI_COMM_WORLD);
	double start = MPI_Wtime();
	for (int i = 0; i < repeats; i++) {
		switch (which) {
		case 0: EITHER(Allreduce, src, dst, n, MPI_FLOAT, MPI_SUM); break;
		case 1: EITHER(Reduce, src, dst, n, MPI_FLOAT, MPI_SUM, i % 2); break;
		case 2: EITHER(Bcast, dst, n, MPI_FLOAT, i % 2); break;
		case 3: EITHER(Allgather, src, n, MPI_FLOAT, dst, n, MPI_FLOAT); break;
		case 4: EITHER(Alltoall, src, n, MPI_FLOAT, dst, n, MPI_FLOAT); break;
		default: EITHER(Reduce_scatter_block, src, dst, n, MPI_FLOAT, MPI_SUM);
		}
	}
	double took = MPI_Wtime() - start;
	PMPI_Allreduce(MPI_IN_PLACE, &took, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
	return took;
}

int main(int argc, char **argv) {
	int rank;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	for (int arg = 2; arg < argc; arg++) {
		size_t bytes = atol(argv[arg]), room = (2 * bytes + 4095) / 4096 * 4096;
		int n = bytes / sizeof(float), repeats = bytes > 1 << 16 ? 1 : bytes > 1 << 10 ? 10 : 100;
		int turns = bytes > 1 << 20 ? 12 : 24;
		float *src = aligned_alloc(4096, room), *dst = aligned_alloc(4096, room);
		double ratios[ROUNDS];
		for (int i = 0; i < 2 * n; i++) src[i] = dst[i] = i % 100;
		for (int round = 0; round < ROUNDS; round++) {
			double least[2] = {1e9, 1e9};
			for (int i = 0; i < 2 * turns; i++) {
				const int ours = (i + 1) / 2 % 2; /* each follows itself as often as the other */
				const double took = turn(argv[1], ours, src, dst, n, repeats);
				if (took < least[ours]) least[ours] = took;
			}
			ratios[round] = least[1] / least[0];
		}
		qsort(ratios, ROUNDS, sizeof *ratios, ascending);
		if (rank == 0) printf("%.0f\n", 1000 * ratios[ROUNDS / 2]);
		free(src);
		free(dst);
	}
	return MPI_Finalize();
}
