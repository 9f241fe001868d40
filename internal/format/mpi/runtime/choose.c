/*
 * Choosing between a table and the library
 *
 * All ranks must choose alike. So the choice rests only on what MPI requires to be the same on all of them: the team,
 * the root, the operator and the size of the data. Calls with wrong arguments go to the library, which reports them.
 */

static int cs_is_predefined(MPI_Datatype type)
{
    int combiner = MPI_UNDEFINED;
#if MPI_VERSION >= 4
    MPI_Count n[4];
    MPI_Type_get_envelope_c(type, &n[0], &n[1], &n[2], &n[3], &combiner);
#else
    int n[3];
    MPI_Type_get_envelope(type, &n[0], &n[1], &n[2], &combiner);
#endif
    return combiner == MPI_COMBINER_NAMED;
}

/* A derived type is never plain: even without gaps, it may hold its parts in another order. */
static int cs_measure(cs_team *team, cs_buffer *b)
{
    MPI_Aint lower, extent;
    if (b->count <= 0 || b->type == MPI_DATATYPE_NULL)
        return 0;
    if (team && team->plain == b->type) {
        b->size = team->plain_size;
        b->plain = 1;
        return 1;
    }
    if (MPI_Type_size_x(b->type, &b->size) != MPI_SUCCESS || b->size <= 0 || b->size > LLONG_MAX / b->count)
        return 0;
    b->plain = cs_is_predefined(b->type) && MPI_Type_get_extent(b->type, &lower, &extent) == MPI_SUCCESS &&
               lower == 0 && extent == b->size;
    if (team && b->plain) {
        team->plain = b->type;
        team->plain_size = b->size;
    }
    return 1;
}

static int cs_takes_operator(const cs_call *c)
{
    int commutes = 0;
    if (c->op == MPI_SUM)
        return 1;
    if (c->op == MPI_MAXLOC || c->op == MPI_MINLOC) /* the library is quicker on pairs with gaps */
        return c->dst.plain;
    return c->op != MPI_OP_NULL && MPI_Op_commutative(c->op, &commutes) == MPI_SUCCESS && commutes;
}

/* Returns the first rule for the size of a communicator, or NULL. */
static const cs_rule *cs_first_rule(MPI_Comm comm)
{
    int is_inter = 1;
    if (MPI_Comm_test_inter(comm, &is_inter) != MPI_SUCCESS || is_inter)
        return NULL;
    const int size = cs_size_of(comm);
    for (const cs_rule *rule = cs_rules; rule->table; rule++)
        if (rule->ranks == size)
            return rule;
    return NULL;
}

/* Says which blocks a rank has in its buffers, and which of them it reads and writes. */
static int cs_lay_out(cs_call *c)
{
    const int kind = c->collective, size = c->team->size, is_root = c->team->rank == c->root;
    const int in = kind == CS_ALLTOALL || kind == CS_REDUCE_SCATTER ? size : 1;
    const int out = kind == CS_ALLTOALL || kind == CS_ALLGATHER ? size : kind != CS_REDUCE_TO_ROOT || is_root;
    const int shared = kind == CS_BCAST || c->in_place;
    c->src.blocks = c->src.loaded = shared ? 0 : in;
    c->dst.blocks = shared && in > out ? in : out;
    c->dst.loaded = kind == CS_BCAST ? is_root : shared ? c->dst.blocks : 0;
    c->dst.stored = kind == CS_BCAST ? !is_root : out;
    return out ? c->dst.start != (uintptr_t)MPI_IN_PLACE : !c->in_place;
}

/* Reports whether a table serves a call, and prepares it for cs_run. */
static int cs_choose(cs_call *c, int reduces)
{
    if (c->comm == MPI_COMM_NULL)
        return 0;
    cs_team *team = cs_find_team(c->comm);
    const cs_rule *first = team ? team->rules : cs_first_rule(c->comm);
    if (!first || c->root < 0 || c->root >= first->ranks || !cs_measure(team, &c->dst))
        return 0;
    if (c->in_place || reduces || c->collective == CS_BCAST) {
        c->src.size = c->dst.size;
        c->src.plain = c->dst.plain;
    } else if (!cs_measure(team, &c->src) || cs_block_bytes(&c->src) != cs_block_bytes(&c->dst)) {
        return 0;
    }
    if (reduces && !cs_takes_operator(c))
        return 0;

    /* Without an operator, ranks may count the same bytes in different types. So only the bytes count. */
    const long long bytes = c->dst.count * (long long)c->dst.size;
    const long long width = reduces ? (long long)c->dst.size : bytes % CS_WORD == 0 ? CS_WORD : 1;
    const long long count = reduces ? c->dst.count : width == 1 ? bytes : bytes / CS_WORD;
    for (const cs_rule *rule = first; rule->ranks == first->ranks; rule++) {
        if (rule->collective != c->collective || (rule->width && rule->width != width) || count < rule->from ||
            count > rule->to || bytes < rule->least_bytes || bytes > rule->most_bytes)
            continue;
        const cs_table *table = rule->table;
        const long long q = table->period == 1 ? count : count / table->period;
        const int row = table->rows[count - q * table->period];
        const int *starts = table->starts + 2 * (size_t)c->root * (size_t)rule->ranks;
        if (row < 0 || starts[0] < 0)
            continue;
        if (!team)
            team = cs_create_team(c->comm, first);
        if (!team)
            return 0;
        if (rule->nodes && !team->placed)
            continue;
        c->team = team;
        c->steps = table->steps + starts[c->in_place * rule->ranks + team->rank];
        c->extras = table->extras + row * table->columns;
        c->q = q;
        c->width = (size_t)width;
        return cs_lay_out(c) && cs_reserve_tmp(team, (size_t)(table->room_per_q * q + table->room) * c->width);
    }
    return 0;
}

static void cs_describe(cs_buffer *b, const void *start, int count, MPI_Datatype type)
{
    b->start = (uintptr_t)start;
    b->count = count;
    b->type = type;
}

static void cs_begin(cs_call *c, int collective, MPI_Op op, int root, MPI_Comm comm)
{
    c->collective = collective;
    c->in_place = collective != CS_BCAST && c->src.start == (uintptr_t)MPI_IN_PLACE;
    c->op = op;
    c->root = root;
    c->comm = comm;
}

/*
 * The collectives
 */

#ifdef COLLSIM_PMPI
#define CS_LIBRARY(name) P##name
#else
#define CS_LIBRARY(name) name
#endif

#ifdef COLLSIM_TRACE
#include <stdio.h>
static int cs_trace(const char *function, MPI_Comm comm, int served)
{
    int rank = -1;
    if (comm != MPI_COMM_NULL && MPI_Comm_rank(comm, &rank) == MPI_SUCCESS && rank == 0)
        fprintf(stderr, "collsim: %s %s\n", function, served ? "runs the emitted algorithm" : "goes to the library");
    return served;
}
#else
#define cs_trace(function, comm, served) (served)
#endif
