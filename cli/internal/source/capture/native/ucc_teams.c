/* Starts UCC with a context for each rank, makes teams of the first ranks, and changes its settings. */
#include "ucc.h"

#include <ucontext.h>
#include <ucs/config/parser.h>

int rank;

static ucc_lib_h library;
static ucc_context_h contexts[MOST_RANKS];

/* UCC exchanges addresses by an allgather that its caller supplies. */
typedef struct { char *bytes; int arrived; } Round;
typedef struct {
    int size;
    int rounds_of[MOST_RANKS];
    LIST(Round) rounds;
} Group;
typedef struct { Group *group; long round; void *out; size_t length; } Exchange;

/* Creating a context blocks, so each rank does it in a coroutine. */
static ucontext_t scheduler, coroutines[MOST_RANKS];
static bool in_coroutine;

static ucc_status_t exchange_post(void *in, void *out, size_t length, void *info, void **request)
{
    Group *group = info;
    long round = group->rounds_of[rank]++;
    if (round == group->rounds.len)
        APPEND(group->rounds, (Round){calloc(group->size, length), 0});
    memcpy(group->rounds.at[round].bytes + rank * length, in, length);
    group->rounds.at[round].arrived++;
    Exchange *exchange = malloc(sizeof *exchange);
    *exchange = (Exchange){group, round, out, length * group->size};
    *request = exchange;
    return UCC_OK;
}

static ucc_status_t exchange_test(void *request)
{
    const Exchange *exchange = request;
    const Round *round = &exchange->group->rounds.at[exchange->round];
    if (round->arrived == exchange->group->size) {
        memcpy(exchange->out, round->bytes, exchange->length);
        return UCC_OK;
    }
    if (in_coroutine)
        swapcontext(&coroutines[rank], &scheduler);
    return UCC_INPROGRESS;
}

static ucc_status_t exchange_free(void *request)
{
    free(request);
    return UCC_OK;
}

static ucc_oob_coll_t exchange_in(Group *group)
{
    return (ucc_oob_coll_t){exchange_post, exchange_test, exchange_free, group, group->size, rank};
}

static Group everyone;
static ucc_status_t joined[MOST_RANKS];

static void join(void)
{
    ucc_context_config_h config;
    ucc_context_params_t params = {.mask = UCC_CONTEXT_PARAM_FIELD_OOB, .oob = exchange_in(&everyone)};
    ucc_status_t status = ucc_context_config_read(library, NULL, &config);
    if (status == UCC_OK)
        status = ucc_context_create(library, &params, config, &contexts[rank]);
    joined[rank] = status;
}

/* Returns why it has failed, or NULL. */
const char *start_library(int ranks)
{
    enum { STACK_BYTES = 1 << 20 };
    ucc_lib_config_h config;
    ucc_lib_params_t params = {.mask = UCC_LIB_PARAM_FIELD_THREAD_MODE, .thread_mode = UCC_THREAD_SINGLE};
    if (ucc_lib_config_read(NULL, NULL, &config) != UCC_OK || ucc_init(&params, config, &library) != UCC_OK)
        return "fails in ucc_init";
    everyone.size = ranks;
    for (rank = 0; rank < ranks; rank++) {
        getcontext(&coroutines[rank]);
        coroutines[rank].uc_stack = (stack_t){.ss_sp = malloc(STACK_BYTES), .ss_size = STACK_BYTES};
        coroutines[rank].uc_link = &scheduler;
        makecontext(&coroutines[rank], join, 0);
        joined[rank] = UCC_INPROGRESS;
    }
    in_coroutine = true;
    for (int left = ranks; left > 0;) {
        for (rank = 0; rank < ranks; rank++) {
            if (joined[rank] != UCC_INPROGRESS)
                continue;
            swapcontext(&scheduler, &coroutines[rank]);
            if (joined[rank] < 0)
                return "fails in ucc_context_create";
            left -= joined[rank] == UCC_OK;
        }
    }
    in_coroutine = false;
    return NULL;
}

void progress(void) { ucc_context_progress(contexts[rank]); }

/* Returns each rank's handle of a team, or NULL if UCC fails to make it. */
ucc_team_h *teams_of(int size)
{
    static ucc_team_h teams[MOST_RANKS + 1][MOST_RANKS];
    static Group groups[MOST_RANKS + 1];
    static bool made[MOST_RANKS + 1];
    if (groups[size].size > 0)
        return made[size] ? teams[size] : NULL;
    groups[size].size = size;
    for (rank = 0; rank < size; rank++) {
        ucc_team_params_t params = {
            .mask = UCC_TEAM_PARAM_FIELD_EP | UCC_TEAM_PARAM_FIELD_EP_RANGE | UCC_TEAM_PARAM_FIELD_OOB |
                    UCC_TEAM_PARAM_FIELD_ID,
            .ep = rank, .ep_range = UCC_COLLECTIVE_EP_RANGE_CONTIG, .oob = exchange_in(&groups[size]), .id = size};
        if (ucc_team_create_post(&contexts[rank], 1, &params, &teams[size][rank]) != UCC_OK)
            return NULL;
    }
    while (!made[size]) {
        bool all = true;
        for (rank = 0; rank < size; rank++) {
            ucc_status_t status = ucc_team_create_test(teams[size][rank]);
            if (status < 0)
                return NULL;
            all = all && status == UCC_OK;
        }
        made[size] = all;
    }
    return teams[size];
}

/* The library and each team have a copy of the settings. Changing those spares a new start for each case. */
typedef struct { char *values; const ucs_config_field_t *fields; } Settings;
static LIST(Settings) copies;

static const ucs_config_field_t *field_of(const ucs_config_field_t *fields, const char *name)
{
    while (fields->name && strcmp(fields->name, name) != 0)
        fields++;
    return fields->name ? fields : NULL;
}

EXPORT ucs_status_t ucc_config_clone_table(const void *source, void *target, const void *fields)
{
    REAL("libucc.so.1", ucc_config_clone_table);
    if (field_of(fields, "KN_RADIX"))
        APPEND(copies, (Settings){target, fields});
    return real(source, target, fields);
}

void configure(const char *name, const char *value)
{
    if (copies.len == 0)
        stop(REFUSED, "keeps its settings in a way that collsim does not know");
    EACH(copy, copies) {
        const ucs_config_field_t *field = field_of(copy->fields, name);
        if (!field || !field->parser.read(value, copy->values + field->offset, field->parser.arg))
            stop(DECLINED, "does not take the setting %s=%s", name, value);
    }
}
