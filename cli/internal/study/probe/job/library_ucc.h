/* The calls of UCC. Any MPI starts the ranks, and carries what UCC exchanges to set itself up. */
#include <ucc/api/ucc.h>

#define LIBRARY_QUEUES_CALLS 0
#define LIBRARY_LOOP "barrier:knomial"

static ucc_lib_h library;
static ucc_context_h context;
static ucc_team_h ucc_team;

static void must(ucc_status_t status, const char *what) {
    if (status != UCC_OK) fail(what, ucc_status_string(status));
}

static void library_check(int describes) {
    unsigned major, minor, release;
    ucc_get_version(&major, &minor, &release);
    if (describes) note("UCC %u.%u.%u", major, minor, release);
    if (describes && (major != 1 || minor != 8)) note("collsim models UCC 1.8, whose algorithms may differ");
}

static int library_slots(int on_node, int slot) { return on_node; }

static ucc_status_t start_exchange(void *mine, void *all, size_t bytes, void *unused, void **request) {
    *request = malloc(sizeof(MPI_Request));
    MPI_Iallgather(mine, (int)bytes, MPI_BYTE, all, (int)bytes, MPI_BYTE, team, *request);
    return UCC_OK;
}

static ucc_status_t test_exchange(void *request) {
    int done;
    MPI_Test(request, &done, MPI_STATUS_IGNORE);
    return done ? UCC_OK : UCC_INPROGRESS;
}

static ucc_status_t end_exchange(void *request) {
    free(request);
    return UCC_OK;
}

static void library_progress(void) { ucc_context_progress(context); }

static void library_join(void) {
    ucc_oob_coll_t exchange = {.allgather = start_exchange, .req_test = test_exchange, .req_free = end_exchange,
                               .n_oob_eps = ranks, .oob_ep = me};
    ucc_lib_params_t one_thread = {.mask = UCC_LIB_PARAM_FIELD_THREAD_MODE, .thread_mode = UCC_THREAD_SINGLE};
    ucc_context_params_t shared = {.mask = UCC_CONTEXT_PARAM_FIELD_OOB, .oob = exchange};
    ucc_team_params_t members = {
        .mask = UCC_TEAM_PARAM_FIELD_EP | UCC_TEAM_PARAM_FIELD_EP_RANGE | UCC_TEAM_PARAM_FIELD_OOB,
        .ep = me, .ep_range = UCC_COLLECTIVE_EP_RANGE_CONTIG, .oob = exchange};
    ucc_lib_config_h library_config;
    ucc_context_config_h context_config;
    ucc_status_t status;
    must(ucc_lib_config_read(NULL, NULL, &library_config), "UCC refuses its settings");
    must(ucc_init(&one_thread, library_config, &library), "UCC does not start");
    ucc_lib_config_release(library_config);
    must(ucc_context_config_read(library, NULL, &context_config), "UCC refuses its settings");
    must(ucc_context_create(library, &shared, context_config, &context), "UCC makes no context");
    ucc_context_config_release(context_config);
    must(ucc_team_create_post(&context, 1, &members, &ucc_team), "UCC makes no team");
    while ((status = ucc_team_create_test(ucc_team)) == UCC_INPROGRESS) library_progress();
    must(status, "UCC makes no team");
}

static void library_leave(void) {
    while (ucc_team_destroy(ucc_team) == UCC_INPROGRESS) library_progress();
    ucc_context_destroy(context);
    ucc_finalize(library);
}

static void library_load(void) {}

static void library_fetch(void) {}

static void library_unload(void) {}

static void library_finish(void) {}

static ucc_coll_buffer_info_t buffer(float *data, size_t floats) {
    return (ucc_coll_buffer_info_t){data, floats, UCC_DT_FLOAT32, UCC_MEMORY_TYPE_HOST};
}

static void run(ucc_coll_type_t type, int root) {
    ucc_coll_args_t args = {.coll_type = type, .op = UCC_OP_SUM, .root = root};
    ucc_coll_req_h request;
    ucc_status_t status;
    args.src.info = buffer(type == UCC_COLL_TYPE_BCAST && me != root ? output : input, input_floats);
    args.dst.info = buffer(output, output_floats);
    must(ucc_collective_init(&args, &request, ucc_team), "UCC refuses the call");
    must(ucc_collective_post(request), "UCC refuses the call");
    while ((status = ucc_collective_test(request)) > 0) library_progress();
    must(status, "the call fails");
    ucc_collective_finalize(request);
}

static void library_barrier(void) { run(UCC_COLL_TYPE_BARRIER, 0); }

/* UCC has no send. A bcast between two ranks is one message. */
static void library_call(void) {
    static const ucc_coll_type_t types[] = {
        [LATENCY] = UCC_COLL_TYPE_BCAST,       [ALLGATHER] = UCC_COLL_TYPE_ALLGATHER,
        [ALLREDUCE] = UCC_COLL_TYPE_ALLREDUCE, [ALLTOALL] = UCC_COLL_TYPE_ALLTOALL,
        [BARRIER] = UCC_COLL_TYPE_BARRIER,     [BCAST] = UCC_COLL_TYPE_BCAST,
        [FANIN] = UCC_COLL_TYPE_FANIN,         [FANOUT] = UCC_COLL_TYPE_FANOUT,
        [GATHER] = UCC_COLL_TYPE_GATHER,       [REDUCE] = UCC_COLL_TYPE_REDUCE,
        [SCATTER] = UCC_COLL_TYPE_SCATTER,     [REDUCE_SCATTER] = UCC_COLL_TYPE_REDUCE_SCATTER,
    };
    run(types[trial.collective], 0);
    if (is(LATENCY)) run(UCC_COLL_TYPE_BCAST, 1);
}
