/* The recorder of an installed UCC. It has all ranks in one process, and stands in for the functions with which UCC
 * moves data. During a call those only take notes, so each rank can run alone. No buffer may be read or written, so an
 * access that is not seen crashes, and cannot be missed. */
#ifndef COLLSIM_UCC_H
#define COLLSIM_UCC_H

#include <dlfcn.h>
#include <ucc/api/ucc.h>
#include <ucp/api/ucp.h>

#include "wire.h"

enum { MOST_RANKS = 64 };

/* When a step has started and ended, and how UCC hears of the end of a message. */
typedef struct {
    long started, ended;
    ucp_tag_t tag;
    ucp_request_param_t notice;
} Event;

typedef struct { char *start; long length, margin; } Buffer;

/* One run of one rank. */
typedef struct {
    Steps steps;
    LIST(Event) events;
    LIST(Buffer) buffers;
    long clock, oldest_open, polls;
    long held; /* the step that ends as late as it can, or -1 */
} Run;

extern Run *run; /* NULL outside a call */
extern int rank;
extern long width;

/* Declares real as the function that the one of the same name stands in for. */
#define REAL(library, name) \
    static __typeof__(name) *real; \
    if (!real) \
        real = dlsym(dlopen(library, RTLD_LAZY | RTLD_NOLOAD), #name)

/* ucc_main.c */
__attribute__((noreturn, format(printf, 2, 3))) void stop(enum outcome outcome, const char *format, ...);
void spend(long work);

/* ucc_hooks.c */
bool is_reserved(const void *at);
void *place_buffer(long index, long length);
bool complete_one(void);

/* ucc_teams.c */
const char *start_library(int ranks);
ucc_team_h *teams_of(int size);
void progress(void);
void configure(const char *name, const char *value);

#endif
