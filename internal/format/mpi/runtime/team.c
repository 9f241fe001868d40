/*
 * What is kept with a communicator
 */

#if defined(__GNUC__)
#define CS_LOAD(x) __atomic_load_n(&(x), __ATOMIC_ACQUIRE)
#define CS_INCREMENT(x) __atomic_fetch_add(&(x), 1, __ATOMIC_ACQ_REL)
#define CS_SWAP(x, old, fresh) __atomic_compare_exchange_n(&(x), &(old), fresh, 0, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)
#define CS_PER_THREAD __thread
#else
#error "C99 has no atomic operations: use a compiler with the extensions of GCC, such as gcc, clang, icx or nvc"
#endif

/* It starts on a cache line within its block, since copies between other offsets are slower. */
typedef struct { char *block, *start; size_t size; } cs_memory;

typedef struct {
    MPI_Comm comm; /* a twin of the application's, so that their messages cannot meet */
    int rank, size;
    int placed;           /* whether the ranks lie on the nodes as the rules say */
    const cs_rule *rules; /* the first for this size */
    cs_memory tmp;        /* has the same size on all ranks */
    cs_memory packed;     /* is used only by a rank with a derived datatype */
    MPI_Datatype plain;   /* the latest predefined datatype without gaps */
    MPI_Count plain_size;
    MPI_Request requests[CS_MOST_REQUESTS];
} cs_team;

static int cs_key = MPI_KEYVAL_INVALID;
static unsigned cs_freed;          /* counts the teams that have ended, since MPI reuses their handles */
static cs_team *volatile cs_world; /* MPI may never free that one, and a leak checker must find it */
static CS_PER_THREAD struct { MPI_Comm comm; cs_team *team; unsigned freed; } cs_latest;

static int cs_delete_team(MPI_Comm comm, int key, void *value, void *unused)
{
    cs_team *team = (cs_team *)value;
    (void)comm, (void)key, (void)unused;
    CS_INCREMENT(cs_freed);
    const int err = MPI_Comm_free(&team->comm);
    free(team->tmp.block);
    free(team->packed.block);
    free(team);
    return err;
}

static int cs_get_key(void)
{
    int key = CS_LOAD(cs_key), fresh = MPI_KEYVAL_INVALID;
    if (key != MPI_KEYVAL_INVALID)
        return key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, cs_delete_team, &fresh, NULL);
    if (CS_SWAP(cs_key, key, fresh))
        return fresh;
    MPI_Comm_free_keyval(&fresh); /* another thread was first */
    return key;
}

/* Returns NULL if no call on the communicator has been served yet. */
static cs_team *cs_find_team(MPI_Comm comm)
{
    const unsigned freed = CS_LOAD(cs_freed);
    if (cs_latest.team && cs_latest.comm == comm && cs_latest.freed == freed)
        return cs_latest.team;
    const int key = CS_LOAD(cs_key);
    void *team = NULL;
    int found = 0;
    if (key == MPI_KEYVAL_INVALID || MPI_Comm_get_attr(comm, key, &team, &found) != MPI_SUCCESS || !found)
        return NULL;
    cs_latest.comm = comm;
    cs_latest.team = (cs_team *)team;
    cs_latest.freed = freed;
    return cs_latest.team;
}

static int cs_size_of(MPI_Comm comm)
{
    int size = 0;
    MPI_Comm_size(comm, &size);
    return size;
}

/* Returns a twin of comm if all ranks say yes, and otherwise MPI_COMM_NULL on all of them. */
static MPI_Comm cs_twin_if_all(MPI_Comm comm, int yes)
{
    MPI_Comm twin = MPI_COMM_NULL;
    if (MPI_Comm_split(comm, yes ? 0 : MPI_UNDEFINED, 0, &twin) != MPI_SUCCESS)
        return MPI_COMM_NULL;
    if (twin != MPI_COMM_NULL && cs_size_of(twin) != cs_size_of(comm))
        MPI_Comm_free(&twin);
    return twin;
}

static int cs_all_agree(MPI_Comm comm, int yes)
{
    MPI_Comm twin = cs_twin_if_all(comm, yes);
    return twin != MPI_COMM_NULL && MPI_Comm_free(&twin) == MPI_SUCCESS;
}

/* Tells all ranks whether exactly those share a node that should. */
static int cs_is_placed(const cs_team *team, const int *nodes)
{
    MPI_Comm node, part;
    int wanted = 0, fits = 0;
    for (int i = 0; i < team->size; i++)
        wanted += nodes[i] == nodes[team->rank];
    if (MPI_Comm_split_type(team->comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node) == MPI_SUCCESS) {
        if (MPI_Comm_split(node, nodes[team->rank], 0, &part) == MPI_SUCCESS) {
            fits = cs_size_of(node) == wanted && cs_size_of(part) == wanted;
            MPI_Comm_free(&part);
        }
        MPI_Comm_free(&node);
    }
    return cs_all_agree(team->comm, fits);
}

/* All ranks call this together. If one of them has no memory, all get NULL. */
static cs_team *cs_create_team(MPI_Comm comm, const cs_rule *rules)
{
    const int key = cs_get_key();
    cs_team *team = key == MPI_KEYVAL_INVALID ? NULL : (cs_team *)calloc(1, sizeof *team);
    const MPI_Comm twin = cs_twin_if_all(comm, team != NULL);
    if (!team || twin == MPI_COMM_NULL) {
        free(team);
        return NULL;
    }
    MPI_Comm_set_errhandler(twin, MPI_ERRORS_RETURN); /* errors go to the handler that comm has at the time */
    MPI_Comm_rank(twin, &team->rank);
    team->comm = twin;
    team->size = rules->ranks;
    team->rules = rules;
    team->plain = MPI_DATATYPE_NULL;
    while (rules->ranks == team->size && !rules->nodes)
        rules++;
    team->placed = rules->ranks == team->size && cs_is_placed(team, rules->nodes);
    MPI_Comm_set_attr(comm, key, team);
    if (comm == MPI_COMM_WORLD)
        cs_world = team;
    return team;
}

static void cs_release(cs_memory *memory)
{
    free(memory->block);
    memory->block = memory->start = NULL;
    memory->size = 0;
}

/* Takes a little more than is needed, so that calls of rising sizes seldom allocate. */
static int cs_grow(cs_memory *memory, unsigned long long needed)
{
    cs_release(memory);
    if (needed > SIZE_MAX / 4)
        return 0;
    const size_t size = (size_t)(needed + needed / 4 + 4096);
    memory->block = (char *)malloc(size + 63);
    if (!memory->block)
        return 0;
    memory->start = memory->block + (64 - (uintptr_t)memory->block % 64) % 64;
    memory->size = size;
    return 1;
}

/* All ranks need the same, so they grow together, and give the same answer. */
static int cs_reserve_tmp(cs_team *team, unsigned long long needed)
{
    if (needed <= team->tmp.size || cs_all_agree(team->comm, cs_grow(&team->tmp, needed)))
        return 1;
    cs_release(&team->tmp);
    return 0;
}
