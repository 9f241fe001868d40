/* Times a float32 sum as a compiler vectorises it. Takes the elements and the
 * sums in a repeat, and prints the ns of the fastest repeat. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

__attribute__((noipa)) static void sum(float *restrict dst, const float *restrict a, const float *restrict b, size_t n) {
	for (size_t i = 0; i < n; i++) dst[i] = a[i] + b[i];
}

static double now(void) {
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return 1e9 * t.tv_sec + t.tv_nsec;
}

int main(int argc, char **argv) {
	if (argc != 3) return 2;
	size_t n = atol(argv[1]), sums = atol(argv[2]), bytes = (3 * n * sizeof(float) | ((2 << 20) - 1)) + 1;
	float *all = aligned_alloc(2 << 20, bytes);
	double best = 1e18;
	madvise(all, bytes, MADV_HUGEPAGE); /* as collsim's buffers are */
	for (size_t i = 0; i < 3 * n; i++) all[i] = i % 100;
	for (int repeat = 0; repeat < 100; repeat++) {
		double start = now();
		for (size_t i = 0; i < sums; i++) sum(all, all + n, all + 2 * n, n);
		double took = now() - start;
		if (took < best) best = took;
	}
	printf("%.0f\n", best);
}
