#include <limits.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <mpi.h>

/*
 * How to read the tables
 *
 * A table has a period, and a call's count is q * period + r. An offset or a length in elements is written Q(n, c).
 * That is n * q, plus the entry in column c of the table's extras, in the row that belongs to r. Column 0 is all
 * zeros. A peer is written as its distance from the rank, around the team.
 */
typedef struct { int per_q, column; } cs_amount;
typedef struct { int buffer; cs_amount at; } cs_place;
typedef struct {
    int what, request, peer, tag;
    cs_place to, from;
    cs_amount length;
} cs_step;

enum { CS_SRC, CS_DST, CS_TMP };
enum { CS_END, CS_ISEND, CS_IRECV, CS_SEND, CS_RECV, CS_WAIT, CS_COPY, CS_REDUCE };

#define Q(n, c) {n, c}
#define SRC(at) {CS_SRC, at}
#define DST(at) {CS_DST, at}
#define TMP(at) {CS_TMP, at}
#define ISEND(a, n, p, t, r) {.what = CS_ISEND, .from = a, .length = n, .peer = p, .tag = t, .request = r}
#define IRECV(a, n, p, t, r) {.what = CS_IRECV, .to = a, .length = n, .peer = p, .tag = t, .request = r}
#define SEND(a, n, p, t) {.what = CS_SEND, .from = a, .length = n, .peer = p, .tag = t}
#define RECV(a, n, p, t) {.what = CS_RECV, .to = a, .length = n, .peer = p, .tag = t}
#define WAIT(r) {.what = CS_WAIT, .request = r}
#define COPY(a, b, n) {.what = CS_COPY, .to = a, .from = b, .length = n}     /* a = b */
#define REDUCE(a, b, n) {.what = CS_REDUCE, .to = a, .from = b, .length = n} /* a = b op a */
#define END {.what = CS_END}

typedef struct {
    int period, columns;
    const int *rows;   /* by r; -1 where the table does not serve */
    const int *extras; /* by row, then column */
    const int *starts; /* in steps: by root, then apart or in place, then rank; -1 for a root that it does not serve */
    const cs_step *steps;
    int room_per_q, room; /* TMP has at most room_per_q * q + room elements, on any rank */
} cs_table;

enum { CS_ALLGATHER, CS_ALLREDUCE, CS_ALLTOALL, CS_BCAST, CS_REDUCE_TO_ROOT, CS_REDUCE_SCATTER };

/* The first rule that fits a call says which table runs it. */
typedef struct {
    int collective, ranks;
    int width;                        /* of an element, in bytes; 0 for any */
    long long from, to;               /* counts */
    long long least_bytes, most_bytes; /* of the count */
    const int *nodes;                 /* the node of each rank, if the table is made for one placement */
    const cs_table *table;
} cs_rule;
