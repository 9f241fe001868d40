/* Communicators and their attributes. */
#include "recorder.h"

#include <limits.h>

/* The members of a communicator meet to split it. */
typedef struct { int color, key, rank; long contexts; } Wish;
typedef struct {
    long context;
    int leader, arrived;
    Wish *wishes;
} Meeting;

static LIST(Meeting *) meetings; /* those that still lack a member */

static MPI_Comm add_comm(Comm comm)
{
    Comm *kept = malloc(sizeof comm);
    *kept = comm;
    return APPEND(me->comms, kept);
}

/* A communicator has two contexts: its own, and the next for its collectives. */
void define_comms(void)
{
    static int *everyone;
    if (!everyone) {
        everyone = malloc(world.size * sizeof *everyone);
        for (int i = 0; i < world.size; i++)
            everyone[i] = i;
    }
    add_comm((Comm){0});
    add_comm((Comm){.rank = me->id, .size = world.size, .members = everyone});
    add_comm((Comm){.size = 1, .context = 2, .members = &everyone[me->id]});
    me->contexts = 4;
    APPEND(me->keys, (Key){0});
    APPEND(me->keys, (Key){0}); /* MPI_TAG_UB */
}

Comm *comm_of(MPI_Comm handle)
{
    if (handle < 0 || handle >= me->comms.len || !me->comms.at[handle]->members)
        stop(CRASHED, "passes a communicator that is null, freed or not valid");
    return me->comms.at[handle];
}

static int by_key(const void *a, const void *b)
{
    const Wish *x = a, *y = b;
    return x->key != y->key ? (x->key > y->key) - (x->key < y->key) : x->rank - y->rank;
}

/* Returns the wishes of all members, in the order of their new ranks. */
static const Wish *meet(const Comm *comm, int color, int key)
{
    long i = 0;
    while (i < meetings.len && (meetings.at[i]->context != comm->context || meetings.at[i]->leader != comm->members[0]))
        i++;
    if (i == meetings.len) {
        Meeting *first = malloc(sizeof *first);
        *first = (Meeting){comm->context, comm->members[0], 0, malloc(comm->size * sizeof(Wish))};
        APPEND(meetings, first);
    }
    Meeting *meeting = meetings.at[i];
    meeting->wishes[meeting->arrived++] = (Wish){color, key, comm->rank, me->contexts};
    if (meeting->arrived == comm->size) {
        qsort(meeting->wishes, comm->size, sizeof(Wish), by_key);
        meetings.at[i] = meetings.at[--meetings.len];
    }
    world.progress = true;
    me->blocked_in = "makes a communicator, and other members never join it";
    while (meeting->arrived < comm->size)
        yield();
    me->blocked_in = NULL;
    world.progress = true;
    return meeting->wishes;
}

MPI_Comm split(const Comm *old, int color, int key)
{
    const Wish *wishes = meet(old, color, key);
    Comm comm = {.members = malloc(old->size * sizeof(int))};
    for (const Wish *wish = wishes; wish < wishes + old->size; wish++) {
        comm.context = MAX(comm.context, wish->contexts);
        if (wish->rank == old->rank)
            comm.rank = comm.size;
        if (wish->color == color)
            comm.members[comm.size++] = old->members[wish->rank];
    }
    spend(old->size);
    me->contexts = comm.context + 2;
    return color == MPI_UNDEFINED ? MPI_COMM_NULL : add_comm(comm);
}

int MPI_Comm_split(MPI_Comm old, int color, int key, MPI_Comm *handle)
{
    ENTER();
    if (color < 0 && color != MPI_UNDEFINED)
        stop(CRASHED, "passes the negative color %d", color);
    SET(handle, split(comm_of(old), color, key));
    return MPI_SUCCESS;
}

int MPI_Comm_split_type(MPI_Comm old, int type, int key, MPI_Info info, MPI_Comm *handle)
{
    ENTER();
    SET(handle, split(comm_of(old), type == MPI_UNDEFINED ? type : me->node, key));
    return MPI_SUCCESS;
}

int MPI_Comm_dup(MPI_Comm old, MPI_Comm *handle)
{
    ENTER();
    MPI_Comm twin = split(comm_of(old), 0, 0);
    EACH(attribute, comm_of(old)->attributes) {
        const Key *key = &me->keys.at[attribute->key];
        Attribute copy = {attribute->key, NULL};
        int keeps = 0;
        if (key->copy)
            key->copy(old, copy.key, key->state, attribute->value, &copy.value, &keeps);
        if (keeps)
            APPEND(comm_of(twin)->attributes, copy);
    }
    SET(handle, twin);
    return MPI_SUCCESS;
}

static Attribute *attribute_of(MPI_Comm comm, int key)
{
    if (key <= MPI_KEYVAL_INVALID || key >= me->keys.len)
        stop(CRASHED, "passes a key that MPI_Comm_create_keyval has not returned");
    EACH(attribute, comm_of(comm)->attributes)
        if (attribute->key == key)
            return attribute;
    return NULL;
}

static void delete_attribute(MPI_Comm handle, int key)
{
    Attribute *attribute = attribute_of(handle, key);
    if (!attribute)
        return;
    Comm *comm = comm_of(handle);
    void *value = attribute->value;
    *attribute = comm->attributes.at[--comm->attributes.len];
    if (me->keys.at[key].delete)
        me->keys.at[key].delete(handle, key, value, me->keys.at[key].state);
}

int MPI_Comm_free(MPI_Comm *handle)
{
    ENTER();
    Comm *comm = comm_of(*handle);
    if (*handle <= MPI_COMM_SELF)
        stop(CRASHED, "frees a communicator that it has not created");
    while (comm->attributes.len > 0)
        delete_attribute(*handle, comm->attributes.at[0].key);
    comm->members = NULL;
    SET(handle, MPI_COMM_NULL);
    return MPI_SUCCESS;
}

int MPI_Comm_rank(MPI_Comm comm, int *rank)
{
    ENTER();
    SET(rank, comm_of(comm)->rank);
    return MPI_SUCCESS;
}

int MPI_Comm_size(MPI_Comm comm, int *size)
{
    ENTER();
    SET(size, comm_of(comm)->size);
    return MPI_SUCCESS;
}

int MPI_Comm_test_inter(MPI_Comm comm, int *is_inter)
{
    ENTER();
    SET(is_inter, 0);
    return MPI_SUCCESS;
}

/* The numbers are those of collsim's mpi.h, which its users do not know. */
const char *error_name(int code)
{
#define NAMED(class) [MPI_ERR_##class] = " (MPI_ERR_" #class ")"
    static const char *const names[MPI_ERR_LASTCODE] = {
        NAMED(BUFFER), NAMED(COUNT), NAMED(TYPE), NAMED(TAG), NAMED(COMM), NAMED(RANK), NAMED(REQUEST), NAMED(ROOT),
        NAMED(GROUP), NAMED(OP), NAMED(TOPOLOGY), NAMED(DIMS), NAMED(ARG), NAMED(UNKNOWN), NAMED(TRUNCATE),
        NAMED(OTHER), NAMED(INTERN), NAMED(IN_STATUS), NAMED(PENDING), NAMED(KEYVAL), NAMED(NO_MEM), NAMED(SIZE),
        NAMED(UNSUPPORTED_OPERATION),
    };
    static char text[80];
    snprintf(text, sizeof text, "the error code %d%s", code, code > 0 && code < MPI_ERR_LASTCODE ? names[code] : "");
    return text;
}

int MPI_Comm_set_errhandler(MPI_Comm comm, MPI_Errhandler handler) { return MPI_SUCCESS; }

int MPI_Comm_call_errhandler(MPI_Comm comm, int code)
{
    ENTER();
    stop(CRASHED, "calls the error handler with %s", error_name(code));
}

int MPI_Comm_create_keyval(MPI_Comm_copy_attr_function *copy, MPI_Comm_delete_attr_function *delete, int *key,
                           void *state)
{
    ENTER();
    SET(key, APPEND(me->keys, (Key){copy, delete, state}));
    return MPI_SUCCESS;
}

int MPI_Comm_free_keyval(int *key)
{
    ENTER();
    SET(key, MPI_KEYVAL_INVALID);
    return MPI_SUCCESS;
}

int MPI_Comm_set_attr(MPI_Comm comm, int key, void *value)
{
    ENTER();
    delete_attribute(comm, key);
    APPEND(comm_of(comm)->attributes, (Attribute){key, value});
    world.traits |= STATEFUL;
    return MPI_SUCCESS;
}

int MPI_Comm_get_attr(MPI_Comm comm, int key, void *value, int *found)
{
    ENTER();
    static int largest_tag = INT_MAX;
    Attribute *attribute = key == MPI_TAG_UB ? &(Attribute){key, &largest_tag} : attribute_of(comm, key);
    if (attribute)
        SET((void **)value, attribute->value);
    SET(found, attribute != NULL);
    return MPI_SUCCESS;
}

int MPI_Comm_delete_attr(MPI_Comm comm, int key)
{
    ENTER();
    delete_attribute(comm, key);
    return MPI_SUCCESS;
}
