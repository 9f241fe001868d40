/* Finds where the ranks run, and makes teams of them. A TEAM is one of:
 *
 *   N          N ranks that fill one node after the other
 *   N/P        the same with P ranks on a node
 *   N/Pc       the same, dealt in turn over the nodes
 *   pairs      two ranks at each distance
 *   some/N/E   a few teams of up to N ranks, within a node and across nodes, for sizes of E floats a rank or more
 */
#include <ctype.h>
#include <glob.h>
#include <sched.h>

enum { L3, NUMA, SOCKET, LEVELS, MOST_SHAPES = 8, MOST_BYTES = 64 << 20 };
static const char *const level_names[LEVELS] = {"l3", "numa", "socket"};

static struct {
    int node, nodes;
    int slot, slots;    /* on a node, neighbours first; slots is what the smallest node has */
    int shared[LEVELS]; /* the ranks that share a level, or 0 if that is not known or is no level of its own */
} seat;

struct shape {
    int ranks, nodes, per_node;
    const char *mapping;
    char distance[16];
    int partner; /* the slot of the second rank, if it is not the next */
    int least_floats, most_bytes;
};

static int number_in(const char *format, int cpu) {
    char path[128];
    int n = -1;
    snprintf(path, sizeof path, format, cpu);
    FILE *file = fopen(path, "r");
    if (file && fscanf(file, "%d", &n) != 1) n = -1;
    if (file) fclose(file);
    return n;
}

#define CPU_FOLDER "/sys/devices/system/cpu/cpu%d/"

static void locate_cpu(int cpu, int ids[LEVELS]) {
    char pattern[128];
    glob_t found;
    ids[L3] = number_in(CPU_FOLDER "cache/index3/shared_cpu_list", cpu);
    ids[SOCKET] = number_in(CPU_FOLDER "topology/physical_package_id", cpu);
    ids[NUMA] = -1;
    snprintf(pattern, sizeof pattern, CPU_FOLDER "node[0-9]*", cpu);
    if (glob(pattern, 0, NULL, &found) != 0) return;
    ids[NUMA] = atoi(strrchr(found.gl_pathv[0], '/') + strlen("/node"));
    globfree(&found);
}

/* locate gives the id of each level that this rank is bound within, and -1 for the others. */
static void locate(int ids[LEVELS]) {
    for (int level = 0; level < LEVELS; level++) ids[level] = -1;
#ifdef __linux__
    cpu_set_t allowed;
    if (LIBRARY_QUEUES_CALLS || sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
    for (int cpu = 0, seen = 0; cpu < CPU_SETSIZE; cpu++) {
        int here[LEVELS];
        if (!CPU_ISSET(cpu, &allowed)) continue;
        locate_cpu(cpu, here);
        for (int level = 0; level < LEVELS; level++) ids[level] = !seen || ids[level] == here[level] ? here[level] : -1;
        seen = 1;
    }
#endif
}

static int smallest(int value) {
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    return value;
}

/* sharers returns how many ranks share a level, or 0 unless that is the same everywhere. */
static int sharers(int (*all)[LEVELS], int n, const int *mine, int level) {
    int same = 0;
    for (int i = 0; i < n && mine[level] >= 0; i++) same += all[i][level] == mine[level];
    return smallest(same) == -smallest(-same) ? same : 0;
}

static void find_seats(void) {
    MPI_Comm node;
    int local, n, mine[LEVELS], before = 0;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, me, MPI_INFO_NULL, &node);
    MPI_Comm_rank(node, &local);
    MPI_Comm_size(node, &n);
    int leads = local == 0;
    MPI_Scan(&leads, &before, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    seat.node = before - 1;
    MPI_Bcast(&seat.node, 1, MPI_INT, 0, node);
    seat.nodes = -smallest(-before);

    int(*all)[LEVELS] = calloc(n, sizeof *all);
    locate(mine);
    MPI_Allgather(mine, LEVELS, MPI_INT, all, LEVELS, MPI_INT, node);
    for (int i = 0; i < n; i++) {
        int order = 0;
        for (int level = SOCKET; level >= 0 && order == 0; level--) order = all[i][level] - mine[level];
        seat.slot += order < 0 || (order == 0 && i < local);
    }
    seat.slots = smallest(library_slots(n, seat.slot));
    for (int level = SOCKET, outer = 0; level >= 0; level--) {
        int same = sharers(all, n, mine, level);
        int nests = outer ? same < outer && same && outer % same == 0 : same && seat.slots % same == 0;
        if (same > 1 && nests) seat.shared[level] = outer = same;
    }
    free(all);
    MPI_Comm_free(&node);
}

/* describe_machine names the processor, so that tables of two machines are not taken for one. */
static void describe_machine(void) {
    char line[256], model[256] = "", name[256] = "";
    FILE *file = fopen("/proc/cpuinfo", "r");
    while (file && fgets(line, sizeof line, file) && sscanf(line, "model name : %255[^\n]", model) != 1) continue;
    if (file) fclose(file);
    unsigned hash = 0;
    for (int i = 0, n = 0; model[i]; i++) {
        hash = (31 * hash + (unsigned char)model[i]) % 1000003;
        if (isalnum((unsigned char)model[i]))
            name[n++] = model[i];
        else if (n > 0 && name[n - 1] != '_')
            name[n++] = '_';
    }
    if (smallest(hash) != -smallest(-(int)hash))
        note("the nodes have different processors, and a machine file describes one kind: ask for nodes of one kind");
    if (me == 0) printf("machine %s\n", name);
}

static void describe_seats(void) {
    char levels[128] = "";
    for (int level = 0; level < LEVELS; level++)
        if (seat.shared[level])
            sprintf(levels + strlen(levels), "%s%s=%d", *levels ? "," : "", level_names[level], seat.shared[level]);
    if (seat.nodes * seat.slots < 2) fail("the job has one rank", "start it on two or more");
    note("nodes: %d, ranks on each: %d", seat.nodes, seat.slots);
    if (!*levels && seat.slots > 2 && !LIBRARY_QUEUES_CALLS)
        note("the levels of a node are not known: bind each rank to a core, and give all sockets as many");
    if (me == 0) printf("levels %s\n", levels);
    describe_machine();
}

static struct shape shape_of(int n, int per_node, const char *mapping) {
    return (struct shape){.ranks = n, .nodes = (n - 1) / per_node + 1, .per_node = per_node, .mapping = mapping};
}

/* spread returns a team with one rank on each node. */
static struct shape spread(int n) {
    return (struct shape){.ranks = n, .nodes = n, .per_node = seat.slots, .mapping = seat.slots > 1 ? "node" : "core"};
}

static int find_pairs(struct shape *shapes) {
    int n = 0, next = 1;
    for (int level = 0; level <= LEVELS; level++) {
        int sharing = level < LEVELS ? seat.shared[level] : seat.slots;
        if (sharing <= next) continue;
        shapes[n] = shape_of(2, seat.slots, "core");
        shapes[n].partner = next;
        if (level < LEVELS)
            sprintf(shapes[n].distance, "same-%s", level_names[level]);
        else
            strcpy(shapes[n].distance, seat.shared[SOCKET] ? "other-socket" : "same-node");
        next = sharing;
        n++;
    }
    if (seat.nodes > 1) {
        shapes[n] = spread(2);
        strcpy(shapes[n++].distance, "other-node");
    }
    return n;
}

static int find_some(int most, int floats_for_each, struct shape *shapes) {
    int n = 0, last = 1, whole = seat.nodes * seat.slots;
    int filled[] = {LIBRARY_QUEUES_CALLS ? 2 : 4, seat.slots / 4, seat.slots, 2 * seat.slots, whole};
    for (int i = 0; i < 5; i++) {
        int size = i == 0 && filled[0] > seat.slots ? seat.slots : filled[i];
        if (size > whole) size = whole;
        if (size > most) size = most > seat.slots ? most / seat.slots * seat.slots : most;
        if (size > last) shapes[n++] = shape_of(last = size, seat.slots, "core");
    }
    if (seat.slots > 1 && seat.nodes > 1) shapes[n++] = spread(seat.nodes < most ? seat.nodes : most);
    for (int i = 0; i < n; i++) {
        shapes[i].least_floats = floats_for_each * shapes[i].ranks;
        shapes[i].most_bytes = MOST_BYTES;
    }
    return n;
}

/* find_shapes returns how many teams a TEAM stands for. */
static int find_shapes(const char *text, struct shape *shapes) {
    int n = 0, per_node = seat.slots, floats_for_each = 0;
    char form = 0;
    if (!strncmp(text, "pairs:", strlen("pairs:"))) return find_pairs(shapes);
    if (sscanf(text, "some/%d/%d", &n, &floats_for_each) == 2) return find_some(n, floats_for_each, shapes);
    sscanf(text, "%d/%d%c", &n, &per_node, &form);
    if (n < 2 || per_node < 1 || !strchr(text, ':')) fail("this is no team with sizes", text);
    *shapes = shape_of(n, per_node, form == 'c' ? "node" : "core");
    if (shapes->nodes <= seat.nodes && (per_node < n ? per_node : n) <= seat.slots) return 1;
    note("%d ranks with %d on a node are skipped, since the job is too small for them", n, per_node);
    return 0;
}

/* place_in returns this process's rank in a team, or -1. */
static int place_in(const struct shape *shape) {
    if (shape->partner) return seat.node > 0 ? -1 : seat.slot == 0 ? 0 : seat.slot == shape->partner ? 1 : -1;
    if (seat.node >= shape->nodes || seat.slot >= shape->per_node) return -1;
    int dealt = !strcmp(shape->mapping, "node");
    int place = dealt ? seat.slot * shape->nodes + seat.node : seat.node * shape->per_node + seat.slot;
    return place < shape->ranks ? place : -1;
}
