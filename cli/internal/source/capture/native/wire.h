/* What both recorders share: lists that grow, and the words that they exchange with collsim.
 * Package capture reads the same layout in trace.go. */
#ifndef COLLSIM_WIRE_H
#define COLLSIM_WIRE_H

#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

#define LIST(type) struct { type *at; long len, room; }
#define APPEND(list, ...) \
    ((list).at = with_room((list).at, (list).len, &(list).room, sizeof *(list).at), \
     (list).at[(list).len] = (__VA_ARGS__), (list).len++)
#define EACH(item, list) for (__typeof__(*(list).at) *item = (list).at; item < (list).at + (list).len; item++)
#define LAST(list) (&(list).at[(list).len - 1])

enum { REQUEST_FD = 3, REPLY_FD = 4 };

enum outcome {
    RECORDED, DECLINED, REFUSED, COSTLY, TOO_LARGE, LENGTHY, ENDLESS,
    CRASHED, OUT_OF_BOUNDS, RACE, SIZE_MISMATCH, UNMATCHED, DEADLOCK, WRONG_RESULT
};

/* What a run has shown besides its steps. */
enum trait { STUCK = 1, SAMPLED = 2, HAND_SUM = 4, STATEFUL = 8, NESTED = 16, INFORMED = 32 };

enum step_kind { SEND, RECV, WAIT, COPY, REDUCE, DIVIDE };

/* Buffers are numbered for each rank, and allocations follow these. NOTHING stands for bytes that are not the
 * collective's data. */
enum { NOTHING = -1, SRC, DST, STACK, STATICS, REGISTERS, FIRST_ALLOCATION };

typedef struct { long buffer, offset, length; } Span;
typedef LIST(Span) Spans;
typedef LIST(long) Numbers;

/* Addresses in the user's code: a line, and the line of the collective's own function that led there. */
typedef struct { long inner, outer; } Site;

typedef struct {
    enum step_kind kind;
    Site site;
    long peer; /* for WAIT the message's step, and for DIVIDE the divisor */
    long context, tag;
    Spans spans;   /* of a message, or the target and then the operands */
    Numbers after; /* 2i if step i has started, and 2i + 1 if it has ended */
    bool by_loop;
} Step;
typedef LIST(Step) Steps;

void *with_room(void *items, long len, long *room, size_t size);
bool overlap(Span a, Span b);
bool is_moved_in_pieces(long shift, long length);
bool piece_of_move(long shift, long length, long i, long *offset, long *piece_length);

bool read_request(void);
long next_word(void);

void begin_reply(enum outcome outcome, long traits, long work, long rank, Site site, Site other, const char *text);
void put_word(long word);
void put_steps(const Steps *steps);
void send_reply(void);
bool collsim_has_left(void);

#endif
