/* The recorder runs all ranks of a user's function as coroutines, in a process of its own for each case.
 *
 * The collective's data never moves. The recorder knows which bytes stand for data, and notes what is done with them.
 * All other bytes, such as counts that ranks send each other, are real. */
#ifndef COLLSIM_RECORDER_H
#define COLLSIM_RECORDER_H

#include <setjmp.h>

#include "mpi.h"
#include "wire.h"

typedef struct {
    char *start;
    long length, margin;
    Spans data; /* the bytes that stand for data, in ascending order */
    long open;  /* requests that use it */
    bool freed;
    Site site;
} Buffer;

/* A value that the user's code holds in a variable, and where the same value lies. */
typedef struct {
    Span span;
    uint64_t value;
    bool used;
    Site site;
} Load;

/* A run of a message's bytes. It has none if it is data. */
typedef struct {
    long length;
    char *bytes;
} Piece;

typedef struct Request {
    struct Rank *owner;
    enum step_kind kind;
    long step, context, length;
    long room; /* what its buffer has of that length */
    int peer, tag;
    int source; /* the sender, as its communicator numbers it */
    bool waited;
    Spans spans;
    LIST(Piece) pieces;
    struct Request *partner;
    Site site;
} Request;
typedef LIST(Request *) Requests;

typedef struct { int key; void *value; } Attribute;

typedef struct {
    int rank, size;
    long context;
    int *members; /* NULL once it is freed */
    LIST(Attribute) attributes;
} Comm;

typedef struct {
    MPI_Comm_copy_attr_function *copy;
    MPI_Comm_delete_attr_function *delete;
    void *state;
} Key;

enum { MOST_ARGUMENTS = 9, MOST_CALLS = 3 };

typedef struct Rank {
    int id, node;
    jmp_buf resume;
    bool started, returned;
    int status;
    long arguments[MOST_ARGUMENTS];
    char *statics;
    Site site;
    int depth;

    LIST(Buffer) buffers;
    Steps calls[MOST_CALLS], *steps;
    LIST(Load) loads;
    Requests requests, open;
    Requests unmatched; /* its receives, and the sends to it */
    const char *blocked_in;
    LIST(Comm *) comms;
    LIST(Comm) groups;
    LIST(Key) keys;
    long contexts;
} Rank;

/* The case that is being recorded. */
typedef struct {
    int size;
    Rank *ranks;
    MPI_Datatype type;
    MPI_Op op;
    long width;
    bool commutes;
    long traits;
    long deeds; /* counts what is done with data */
    bool eager, progress;
    Spans variables; /* the static ones */
    char *code; /* where the user's library is loaded */
} World;

extern World world;
extern Rank *me;

/* Starts each function that the user's code calls. */
#define ENTER() enter(__builtin_return_address(0))

/* main.c */
__attribute__((noreturn, format(printf, 2, 3))) void stop(enum outcome outcome, const char *format, ...);
__attribute__((noreturn)) void stop_with(Site other, enum outcome outcome, const char *text);
void spend(long work);
void yield(void);
uint64_t draw(void);
Step *add_step(enum step_kind kind);
void drop_steps(int count);

/* memory.c */
enum access { READ, WRITE };
char *reserve(long length);
void place_buffer(long index, long length, long margin);
void *allocate(size_t length);
void release(void *start);
Span locate(const void *at, long length, enum access access);
long room_after(const void *at);
char *address(Span span);
long run_length(Span span, bool *is_data);
bool has_data(Span span);
void mark(Span span, bool is_data);
Span temporary(long length);
void overwrite(Span span);
void copy_span(Span target, Span source);
void set_bytes(void *target, const void *source, long length);
#define SET(pointer, value) set_bytes(pointer, &(__typeof__(*(pointer))){value}, sizeof *(pointer))

/* local.c */
void record(enum step_kind kind, Span target, Span a, Span b, bool by_loop);

/* values.c */
void enter(void *return_address);
void check_loads_used(void);

/* types.c */
void define_types(void);
long size_of(MPI_Datatype type);
long extent_of(MPI_Datatype type);
Spans spans_of(const void *start, long count, MPI_Datatype type, enum access access);
void copy_typed(void *target, long count, MPI_Datatype type, const void *source, long source_count,
                MPI_Datatype source_type);
void reduce(const void *in, void *inout, long count, MPI_Datatype type, MPI_Op op);

/* messages.c */
Request *post(enum step_kind kind, const void *start, long count, MPI_Datatype type, int peer, int tag, Comm *comm,
              long context);
void complete(Request *request, MPI_Status *status);
bool is_ready(const Request *request);
void sample(void);
void check_open(Span span, enum access access);

/* comms.c */
void define_comms(void);
Comm *comm_of(MPI_Comm handle);
const char *error_name(int code);
MPI_Comm split(const Comm *old, int color, int key);

#endif
