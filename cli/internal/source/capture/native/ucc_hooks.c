/* The functions of UCX and UCC that move data. */
#include "ucc.h"

#include <sys/mman.h>

#define UCP "libucp.so.0"
#define UCC "libucc.so.1"

Run *run;
long width;

static char *reserved;
static const long reserved_bytes = 1L << 46;

bool is_reserved(const void *at)
{
    return reserved && (const char *)at >= reserved && (const char *)at < reserved + reserved_bytes;
}

/* The margins belong to the buffer, so that an overrun is not taken for a use of its neighbour. */
void *place_buffer(long index, long length)
{
    if (!reserved)
        reserved = mmap(NULL, reserved_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (reserved == MAP_FAILED)
        stop(REFUSED, "needs 64 TiB of address space, and the system refuses it: lift ulimit -v");
    char *next = reserved;
    EACH(b, run->buffers)
        next = MAX(next, b->start + b->length + b->margin);
    long margin = (MAX(length, 1L << 36) + 4095) / 4096 * 4096;
    if (length < 0 || length + 2 * margin > reserved + reserved_bytes - next)
        stop(TOO_LARGE, "finds no room for %lu bytes in the address space", length);
    while (run->buffers.len <= index)
        APPEND(run->buffers, (Buffer){0});
    run->buffers.at[index] = (Buffer){next + margin, length, margin};
    return next + margin;
}

static Span locate(const void *at, long length, const char *verb)
{
    EACH(b, run->buffers) {
        Span span = {b - run->buffers.at, (const char *)at - b->start, length};
        if (!b->start || span.offset < -b->margin || span.offset >= b->length + b->margin)
            continue;
        if (span.offset < 0 || length < 0 || length > b->length - span.offset)
            stop(OUT_OF_BOUNDS, "%s %s[%ld:%ld], but that buffer has %ld elements", verb,
                 span.buffer == SRC ? "src" : span.buffer == DST ? "dst" : "scratch", span.offset / width,
                 (span.offset + length) / width, b->length / width);
        return span;
    }
    stop(REFUSED, "%s the address %p, which is neither the caller's nor from ucc_mc_alloc", verb, at);
}

static Step *add_step(enum step_kind kind, long peer)
{
    spend(30);
    Event event = {.started = ++run->clock};
    if (kind != SEND && kind != RECV)
        event.ended = ++run->clock;
    APPEND(run->events, event);
    APPEND(run->steps, (Step){.kind = kind, .peer = peer});
    return LAST(run->steps);
}

/* Messages */

typedef struct { void *bytes; size_t length; } Address;
static Address addresses[MOST_RANKS];
static char endpoints[MOST_RANKS]; /* their addresses stand for those of UCX */

EXPORT ucs_status_t ucp_worker_get_address(ucp_worker_h worker, ucp_address_t **address, size_t *length)
{
    REAL(UCP, ucp_worker_get_address);
    ucs_status_t status = real(worker, address, length);
    if (status == UCS_OK)
        addresses[rank] = (Address){memcpy(malloc(*length), *address, *length), *length};
    return status;
}

EXPORT ucs_status_t ucp_ep_create(ucp_worker_h worker, const ucp_ep_params_t *params, ucp_ep_h *endpoint)
{
    for (int peer = 0; peer < MOST_RANKS && addresses[peer].bytes; peer++) {
        if (memcmp(addresses[peer].bytes, params->address, addresses[peer].length) == 0) {
            *endpoint = (ucp_ep_h)&endpoints[peer];
            return UCS_OK;
        }
    }
    return UCS_ERR_UNREACHABLE;
}

/* The fields of UCC's tags. */
static long sender_in(ucp_tag_t tag) { return tag >> 16 & 0xffffff; }
static long lane_in(ucp_tag_t tag) { return tag >> 46 & 0x7fff; }

static void *request_for(long step) { return (void *)(8 * (step + 1)); }

static void *post(enum step_kind kind, long peer, const void *at, size_t count, ucp_tag_t tag,
                  const ucp_request_param_t *param)
{
    if (!run)
        stop(REFUSED, "sends messages as it creates a team");
    if (param->op_attr_mask & UCP_OP_ATTR_FIELD_DATATYPE)
        count *= param->datatype >> UCP_DATATYPE_SHIFT;
    Step *step = add_step(kind, peer);
    step->tag = lane_in(tag);
    if (count > 0)
        APPEND(step->spans, locate(at, count, kind == SEND ? "sends" : "receives into"));
    LAST(run->events)->tag = tag;
    LAST(run->events)->notice = *param;
    return request_for(run->steps.len - 1);
}

EXPORT ucs_status_ptr_t ucp_tag_send_nbx(ucp_ep_h endpoint, const void *at, size_t count, ucp_tag_t tag,
                                         const ucp_request_param_t *param)
{
    return post(SEND, (char *)endpoint - endpoints, at, count, tag, param);
}

EXPORT ucs_status_ptr_t ucp_tag_recv_nbx(ucp_worker_h worker, void *at, size_t count, ucp_tag_t tag, ucp_tag_t mask,
                                         const ucp_request_param_t *param)
{
    return post(RECV, sender_in(tag), at, count, tag, param);
}

/* Ends the oldest open message, but the held one last. It reports whether there was any. */
bool complete_one(void)
{
    while (run->oldest_open < run->events.len &&
           (run->events.at[run->oldest_open].ended || run->oldest_open == run->held))
        run->oldest_open++;
    long i = run->oldest_open < run->events.len ? run->oldest_open : run->held;
    if (i < 0 || i >= run->events.len || run->events.at[i].ended)
        return false;
    run->events.at[i].ended = ++run->clock;
    Event event = run->events.at[i];
    const Step *step = &run->steps.at[i];
    ucp_tag_recv_info_t info = {event.tag, step->spans.len ? step->spans.at[0].length : 0};
    if (!(event.notice.op_attr_mask & UCP_OP_ATTR_FIELD_CALLBACK))
        return true;
    if (step->kind == SEND)
        event.notice.cb.send(request_for(i), UCS_OK, event.notice.user_data);
    else
        event.notice.cb.recv(request_for(i), UCS_OK, &info, event.notice.user_data);
    return true;
}

/* A rank that polls this often is in a loop that does not return to its caller. */
enum { MOST_POLLS = 2000 };

EXPORT unsigned ucp_worker_progress(ucp_worker_h worker)
{
    return run && ++run->polls % MOST_POLLS == 0 && complete_one();
}

EXPORT void ucp_request_free(void *request) {}

EXPORT ucs_status_t ucp_request_check_status(void *request)
{
    return run->events.at[(long)request / 8 - 1].ended ? UCS_OK : UCS_INPROGRESS;
}

/* Memory and the executor. UCC installs no header for these, so this is the layout of the version that is known. */

typedef struct { int memory, pooled; void *start; } Allocation;

enum { TASK_REDUCE = 1, TASK_REDUCE_STRIDED = 2, TASK_COPY = 8 };
enum { WITH_FACTOR = 1, OPERANDS_ELSEWHERE = 2 };

typedef struct {
    size_t count;
    double factor;
    ucc_datatype_t type;
    ucc_reduction_op_t op;
    uint16_t operands;
} Reduction;

typedef struct {
    uint16_t kind, flags;
    union {
        struct { char *target; union { char *operands[9], **elsewhere; }; Reduction how; } list;
        struct { char *target, *first, *others; size_t stride; Reduction how; } strided;
        struct { char *source, *target; size_t length; } copy;
    };
} Task;

EXPORT ucc_status_t ucc_mc_alloc(Allocation **allocation, size_t length, ucc_memory_type_t memory)
{
    REAL(UCC, ucc_mc_alloc);
    if (!run)
        return real(allocation, length, memory);
    *allocation = malloc(sizeof **allocation);
    **allocation = (Allocation){memory, 0, place_buffer(MAX(FIRST_ALLOCATION, run->buffers.len), length)};
    return UCC_OK;
}

EXPORT ucc_status_t ucc_mc_free(Allocation *allocation)
{
    REAL(UCC, ucc_mc_free);
    if (!run)
        return real(allocation);
    free(allocation);
    return UCC_OK;
}

static void add_work(enum step_kind kind, long divisor, int count, const Span *spans)
{
    Step *step = add_step(kind, divisor);
    for (int i = 0; i < count; i++)
        APPEND(step->spans, spans[i]);
}

static Span temporary(long length)
{
    long index = MAX(FIRST_ALLOCATION, run->buffers.len);
    place_buffer(index, length);
    return (Span){index, 0, length};
}

static ucc_status_t copy(void *target, const void *source, size_t length)
{
    if (length > 0 && target != source)
        add_work(COPY, 0, 2, (Span[]){locate(target, length, "copies to"), locate(source, length, "copies")});
    return UCC_OK;
}

EXPORT ucc_status_t ucc_mc_memcpy(void *target, const void *source, size_t length, ucc_memory_type_t to,
                                  ucc_memory_type_t from)
{
    REAL(UCC, ucc_mc_memcpy);
    return run ? copy(target, source, length) : real(target, source, length, to, from);
}

EXPORT void *memmove(void *target, const void *source, size_t length)
{
    static void *(*real)(void *, const void *, size_t);
    if (!real)
        real = dlsym(RTLD_NEXT, "memmove");
    if (!is_reserved(target) && !is_reserved(source))
        return real(target, source, length);
    long shift = (char *)target - (const char *)source, at, n;
    if (is_moved_in_pieces(shift, length)) {
        for (long i = 0; piece_of_move(shift, length, i, &at, &n); i++)
            copy((char *)target + at, (const char *)source + at, n);
        return target;
    }
    if (shift != 0 && labs(shift) < (long)length) {
        Span room = temporary(length);
        char *between = run->buffers.at[room.buffer].start;
        copy(between, source, length);
        source = between;
    }
    copy(target, source, length);
    return target;
}

static char *operand(const Task *task, int i)
{
    if (task->kind == TASK_REDUCE)
        return (task->flags & OPERANDS_ELSEWHERE ? task->list.elsewhere : task->list.operands)[i];
    return i == 0 ? task->strided.first : task->strided.others + (i - 1) * task->strided.stride;
}

static void reduce(const Task *task)
{
    bool is_list = task->kind == TASK_REDUCE;
    const Reduction *how = is_list ? &task->list.how : &task->strided.how;
    char *start = is_list ? task->list.target : task->strided.target;
    long length = how->count * width, operands = how->operands + !is_list;
    long divisor = task->flags & WITH_FACTOR ? 1 / how->factor + 0.5 : 1;
    if (length == 0)
        return;
    if (divisor % 2 == 0 && operands == 2 && operand(task, 0) == operand(task, 1)) { /* (x + x) / 2p stands for x / p */
        operands = 1;
        divisor /= 2;
    }
    /* The executor reads all operands of an element before it writes. */
    Span target = locate(start, length, "reduces into"), partial = target;
    for (int i = 2; i < operands; i++)
        if (operand(task, i) == start)
            partial = temporary(length);
    Span sum = locate(operand(task, 0), length, "reduces");
    for (int i = 1; i < operands; i++) {
        Span into = i == operands - 1 ? target : partial;
        add_work(REDUCE, 0, 3, (Span[]){into, sum, locate(operand(task, i), length, "reduces")});
        sum = into;
    }
    if (operands == 1)
        copy(start, operand(task, 0), length);
    if (divisor > 1)
        add_work(DIVIDE, divisor, 1, &target);
}

EXPORT ucc_status_t ucc_ee_executor_task_post(void *executor, const Task *task, void **handle)
{
    *handle = request_for(0);
    if (task->kind == TASK_COPY)
        return copy(task->copy.target, task->copy.source, task->copy.length);
    if (task->kind != TASK_REDUCE && task->kind != TASK_REDUCE_STRIDED)
        stop(REFUSED, "gives its executor a task of the unknown kind %d", task->kind);
    reduce(task);
    return UCC_OK;
}

EXPORT ucc_status_t ucc_ee_executor_task_test(void *handle) { return UCC_OK; }
EXPORT ucc_status_t ucc_ee_executor_task_finalize(void *handle) { return UCC_OK; }
