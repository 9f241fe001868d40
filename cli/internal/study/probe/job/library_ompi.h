/* The calls of Open MPI. */
#ifndef OPEN_MPI
#error "this MPI is not Open MPI: load Open MPI, or set CC to its mpicc"
#endif

#define LIBRARY_QUEUES_CALLS 0
#define LIBRARY_LOOP "barrier:ompi_recursive_doubling"

static int *counts;

/* setting reads a whole number that Open MPI really uses, and says whether there is one of that name. */
static int setting(const char *name, int *value) {
    union { int number; _Bool truth; char text[4096]; } read = {0};
    MPI_T_cvar_handle handle;
    MPI_Datatype type;
    MPI_T_enum choices;
    int index, n, verbosity, binding, scope, no_name = 0, no_help = 0;
    if (MPI_T_cvar_get_index(name, &index) != MPI_SUCCESS ||
        MPI_T_cvar_get_info(index, NULL, &no_name, &verbosity, &type, &choices, NULL, &no_help, &binding, &scope) !=
            MPI_SUCCESS ||
        MPI_T_cvar_handle_alloc(index, NULL, &handle, &n) != MPI_SUCCESS)
        return 0;
    int found = type != MPI_CHAR && MPI_T_cvar_read(handle, &read) == MPI_SUCCESS;
    MPI_T_cvar_handle_free(&handle);
    *value = type == MPI_C_BOOL ? read.truth : read.number;
    return found;
}

/* library_check ends a trial whose settings a site has overridden, or that this Open MPI lacks. */
static void library_check(int describes) {
    int threads, value;
    MPI_T_init_thread(MPI_THREAD_SINGLE, &threads);
    if (describes) {
        note("Open MPI %d.%d.%d", OMPI_MAJOR_VERSION, OMPI_MINOR_VERSION, OMPI_RELEASE_VERSION);
        if (OMPI_MAJOR_VERSION < 4 || (OMPI_MAJOR_VERSION >= 5) != (VERSION >= 5))
            fail("the job is for another version", "load that, or write the job with --library ompi (4.1) or ompi5");
        if ((setting("coll_hcoll_enable", &value) && value) || (setting("coll_ucc_enable", &value) && value))
            note("HCOLL or UCC is on, and takes calls before rules for coll/tuned can: "
                 "give a job that uses such rules --mca coll ^hcoll,ucc");
    }
    for (int i = 0; i < trial.variable_count; i++) {
        char name[128];
        int want;
        if (sscanf(trial.variables[i], "OMPI_MCA_%127[^=]=%d", name, &want) == 2 &&
            (!setting(name, &value) || value != want))
            fail("Open MPI lacks this setting, or a site's file overrides it", trial.variables[i]);
    }
    MPI_T_finalize();
}

static int library_slots(int on_node, int slot) { return on_node; }

static void library_join(void) { counts = calloc(ranks, sizeof *counts); }

static void library_leave(void) { free(counts); }

static void library_load(void) {
    for (int i = 0; i < ranks; i++) counts[i] = count;
}

static void library_fetch(void) {}

static void library_unload(void) {}

static void library_progress(void) {}

static void library_finish(void) {}

static void swap_signals(int peer) {
    MPI_Sendrecv(NULL, 0, MPI_BYTE, peer, 0, NULL, 0, MPI_BYTE, peer, 0, team, MPI_STATUS_IGNORE);
}

/* library_barrier is spelt out, so that it is the same whatever is forced and whichever component runs.
 * Ranks beyond a power of two report to a partner, which releases them. */
static void library_barrier(void) {
    int power = 1;
    while (2 * power <= ranks) power *= 2;
    if (me >= power) {
        swap_signals(me - power);
        return;
    }
    if (me + power < ranks) MPI_Recv(NULL, 0, MPI_BYTE, me + power, 0, team, MPI_STATUS_IGNORE);
    for (int bit = 1; bit < power; bit *= 2) swap_signals(me ^ bit);
    if (me + power < ranks) MPI_Send(NULL, 0, MPI_BYTE, me + power, 0, team);
}

static void library_call(void) {
    switch (trial.collective) {
    case LATENCY:
        if (me == 0) MPI_Send(input, count, MPI_FLOAT, 1, 1, team);
        MPI_Recv(output, count, MPI_FLOAT, 1 - me, 1, team, MPI_STATUS_IGNORE);
        if (me == 1) MPI_Send(input, count, MPI_FLOAT, 0, 1, team);
        break;
    case ALLGATHER: MPI_Allgather(input, count, MPI_FLOAT, output, count, MPI_FLOAT, team); break;
    case ALLREDUCE: MPI_Allreduce(input, output, count, MPI_FLOAT, MPI_SUM, team); break;
    case ALLTOALL: MPI_Alltoall(input, count, MPI_FLOAT, output, count, MPI_FLOAT, team); break;
    case BARRIER: MPI_Barrier(team); break;
    case BCAST: MPI_Bcast(me == 0 ? input : output, count, MPI_FLOAT, 0, team); break;
    case GATHER: MPI_Gather(input, count, MPI_FLOAT, output, count, MPI_FLOAT, 0, team); break;
    case REDUCE: MPI_Reduce(input, output, count, MPI_FLOAT, MPI_SUM, 0, team); break;
    case REDUCE_SCATTER: MPI_Reduce_scatter(input, output, counts, MPI_FLOAT, MPI_SUM, team); break;
    case SCATTER: MPI_Scatter(input, count, MPI_FLOAT, output, count, MPI_FLOAT, 0, team); break;
    default: fail("MPI has no such collective", names[trial.collective]);
    }
}
