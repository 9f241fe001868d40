/* Groups, and the communicators that are made of them. A group is a communicator without a context. */
#include "recorder.h"

static const Comm *group_of(MPI_Group handle)
{
    if (handle < 1 || handle > me->groups.len || !me->groups.at[handle - 1].members)
        stop(CRASHED, "passes a group that is null, freed or not valid");
    return &me->groups.at[handle - 1];
}

static int member_of(const Comm *group, int rank)
{
    if (rank < 0 || rank >= group->size)
        stop(CRASHED, "names the rank %d in a group of %d", rank, group->size);
    return group->members[rank];
}

static int rank_in(const Comm *group, int member)
{
    spend(group->size / 8);
    for (int rank = 0; rank < group->size; rank++)
        if (group->members[rank] == member)
            return rank;
    return MPI_UNDEFINED;
}

static int add_group(Comm group, MPI_Group *handle)
{
    group.rank = rank_in(&group, me->id);
    SET(handle, 1 + APPEND(me->groups, group));
    return MPI_SUCCESS;
}

/* Returns some ranks of a group, which must all differ. */
static Comm subgroup(const Comm *old, int count, const int *ranks)
{
    locate(ranks, count * (long)sizeof *ranks, READ);
    Comm group = {.members = malloc((old->size + 1) * sizeof(int))};
    for (int i = 0; i < count; i++) {
        const int member = member_of(old, ranks[i]);
        if (rank_in(&group, member) != MPI_UNDEFINED)
            stop(CRASHED, "names the rank %d twice in a group", ranks[i]);
        group.members[group.size++] = member;
    }
    return group;
}

int MPI_Comm_group(MPI_Comm comm, MPI_Group *handle)
{
    ENTER();
    return add_group(*comm_of(comm), handle);
}

int MPI_Group_incl(MPI_Group old, int count, const int *ranks, MPI_Group *handle)
{
    ENTER();
    return add_group(subgroup(group_of(old), count, ranks), handle);
}

int MPI_Group_excl(MPI_Group old, int count, const int *ranks, MPI_Group *handle)
{
    ENTER();
    const Comm *all = group_of(old), left_out = subgroup(all, count, ranks);
    Comm group = subgroup(all, 0, ranks);
    for (int rank = 0; rank < all->size; rank++)
        if (rank_in(&left_out, all->members[rank]) == MPI_UNDEFINED)
            group.members[group.size++] = all->members[rank];
    return add_group(group, handle);
}

int MPI_Group_size(MPI_Group group, int *size)
{
    ENTER();
    SET(size, group_of(group)->size);
    return MPI_SUCCESS;
}

int MPI_Group_rank(MPI_Group group, int *rank)
{
    ENTER();
    SET(rank, group_of(group)->rank);
    return MPI_SUCCESS;
}

int MPI_Group_translate_ranks(MPI_Group from, int count, const int *ranks, MPI_Group to, int *translated)
{
    ENTER();
    locate(ranks, count * (long)sizeof *ranks, READ);
    for (int i = 0; i < count; i++)
        SET(&translated[i], ranks[i] == MPI_PROC_NULL ? ranks[i]
                                                      : rank_in(group_of(to), member_of(group_of(from), ranks[i])));
    return MPI_SUCCESS;
}

int MPI_Group_free(MPI_Group *handle)
{
    ENTER();
    group_of(*handle);
    me->groups.at[*handle - 1].members = NULL;
    SET(handle, MPI_GROUP_NULL);
    return MPI_SUCCESS;
}

int MPI_Comm_create(MPI_Comm old, MPI_Group members, MPI_Comm *handle)
{
    ENTER();
    const Comm group = *group_of(members);
    const MPI_Comm made = split(comm_of(old), group.rank == MPI_UNDEFINED ? MPI_UNDEFINED : group.members[0], group.rank);
    if (made != MPI_COMM_NULL && (comm_of(made)->size != group.size ||
                                  memcmp(comm_of(made)->members, group.members, group.size * sizeof(int)) != 0))
        stop(CRASHED, "makes a communicator of a group, and some of its members pass another");
    SET(handle, made);
    return MPI_SUCCESS;
}
