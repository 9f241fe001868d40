/*
 * Running a table
 *
 * The steps work on plain bytes. A rank whose datatype is derived or has gaps packs its data first.
 */

#define CS_TRY(call) do { const int cs_err = (call); if (cs_err != MPI_SUCCESS) return cs_err; } while (0)

/* A buffer of the application. It is made of blocks, each with count elements of a type. */
typedef struct {
    uintptr_t start;
    int count;
    MPI_Datatype type;
    int blocks, loaded, stored; /* all of them, and the first ones that hold input and that get results */
    MPI_Count size;             /* of the type */
    int plain;
} cs_buffer;

typedef struct {
    int collective;
    MPI_Comm comm;
    cs_buffer src, dst;
    int in_place, root;
    MPI_Op op; /* or MPI_OP_NULL */

    cs_team *team;
    const cs_step *steps;
    const int *extras;
    long long q;
    size_t width;
    uintptr_t bases[3];

    /* The operands of a reduction on packed data are unpacked to these, a batch of elements at a time. */
    uintptr_t operands[2];
    int batch;
} cs_call;

/* The most that goes into one of MPI's counts. */
#ifndef COLLSIM_PIECE
#define COLLSIM_PIECE (1 << 30)
#endif

/* Describes more bytes than a count holds. The caller frees the type. */
static int cs_long_type(size_t bytes, MPI_Datatype unit, MPI_Datatype *type)
{
    int lengths[2] = {(int)(bytes / COLLSIM_PIECE), (int)(bytes % COLLSIM_PIECE)};
    MPI_Aint offsets[2] = {0, (MPI_Aint)(bytes - bytes % COLLSIM_PIECE)};
    MPI_Datatype types[2] = {unit, unit};
    CS_TRY(MPI_Type_contiguous(COLLSIM_PIECE, unit, &types[0]));
    CS_TRY(MPI_Type_create_struct(2, lengths, offsets, types, type));
    CS_TRY(MPI_Type_free(&types[0]));
    return MPI_Type_commit(type);
}

enum { CS_PACK, CS_UNPACK };

/* Converts by a message to the rank itself, since MPI_Pack ends at 2 GiB. */
static int cs_convert(const cs_call *c, int way, uintptr_t typed, int count, const cs_buffer *b, uintptr_t packed)
{
    const size_t bytes = (size_t)count * (size_t)b->size;
    const int is_long = bytes > COLLSIM_PIECE, n = is_long ? 1 : (int)bytes, me = c->team->rank;
    MPI_Datatype type = MPI_PACKED;
    if (is_long)
        CS_TRY(cs_long_type(bytes, MPI_PACKED, &type));
    if (way == CS_PACK)
        CS_TRY(MPI_Sendrecv((void *)typed, count, b->type, me, CS_OWN_TAG, (void *)packed, n, type, me, CS_OWN_TAG,
                            c->team->comm, MPI_STATUS_IGNORE));
    else
        CS_TRY(MPI_Sendrecv((void *)packed, n, type, me, CS_OWN_TAG, (void *)typed, count, b->type, me, CS_OWN_TAG,
                            c->team->comm, MPI_STATUS_IGNORE));
    return is_long ? MPI_Type_free(&type) : MPI_SUCCESS;
}

static size_t cs_block_bytes(const cs_buffer *b) { return (size_t)b->count * (size_t)b->size; }

static int cs_convert_blocks(const cs_call *c, int way, const cs_buffer *b, uintptr_t packed)
{
    const int blocks = b->plain ? 0 : way == CS_PACK ? b->loaded : b->stored;
    for (int i = 0; i < blocks; i++) {
        MPI_Aint lower, extent;
        CS_TRY(MPI_Type_get_extent(b->type, &lower, &extent));
        const uintptr_t typed = b->start + (uintptr_t)(extent * b->count * i);
        CS_TRY(cs_convert(c, way, typed, b->count, b, packed + (size_t)i * cs_block_bytes(b)));
    }
    return MPI_SUCCESS;
}

static int cs_reduce(const cs_call *c, uintptr_t to, uintptr_t from, size_t count)
{
    const cs_buffer *b = &c->dst;
    const int most = b->plain ? COLLSIM_PIECE : c->batch;
    while (count > 0) {
        const int n = count < (size_t)most ? (int)count : most;
        if (b->plain) {
            CS_TRY(MPI_Reduce_local((void *)from, (void *)to, n, b->type, c->op));
        } else {
            CS_TRY(cs_convert(c, CS_UNPACK, c->operands[0], n, b, from));
            CS_TRY(cs_convert(c, CS_UNPACK, c->operands[1], n, b, to));
            CS_TRY(MPI_Reduce_local((void *)c->operands[0], (void *)c->operands[1], n, b->type, c->op));
            CS_TRY(cs_convert(c, CS_PACK, c->operands[1], n, b, to));
        }
        count -= (size_t)n;
        from += (size_t)n * c->width;
        to += (size_t)n * c->width;
    }
    return MPI_SUCCESS;
}

/* The C library writes a long copy past the cache, where the next step wants it. So what may fit there goes in parts. */
static void cs_copy(uintptr_t to, uintptr_t from, size_t bytes)
{
    const size_t most = bytes <= 1 << 25 && to - from >= bytes ? 1 << 17 : bytes;
    for (size_t done = 0; done < bytes; done += most)
        memmove((void *)(to + done), (void *)(from + done), bytes - done < most ? bytes - done : most);
}

static size_t cs_elements(const cs_call *c, cs_amount a) { return (size_t)(a.per_q * c->q + c->extras[a.column]); }

static uintptr_t cs_address(const cs_call *c, const cs_place *p)
{
    return c->bases[p->buffer] + cs_elements(c, p->at) * c->width;
}

static int cs_message(const cs_call *c, const cs_step *s)
{
    cs_team *team = c->team;
    const size_t bytes = cs_elements(c, s->length) * c->width;
    const int is_long = bytes > COLLSIM_PIECE, n = is_long ? 1 : (int)bytes;
    const int sends = s->what == CS_ISEND || s->what == CS_SEND;
    void *at = (void *)cs_address(c, sends ? &s->from : &s->to);
    int peer = team->rank + s->peer;
    peer += peer < 0 ? team->size : peer >= team->size ? -team->size : 0;
    MPI_Datatype type = MPI_BYTE;
    if (is_long)
        CS_TRY(cs_long_type(bytes, MPI_BYTE, &type));
    if (s->what == CS_ISEND)
        CS_TRY(MPI_Isend(at, n, type, peer, s->tag, team->comm, &team->requests[s->request]));
    else if (s->what == CS_IRECV)
        CS_TRY(MPI_Irecv(at, n, type, peer, s->tag, team->comm, &team->requests[s->request]));
    else if (s->what == CS_SEND)
        CS_TRY(MPI_Send(at, n, type, peer, s->tag, team->comm));
    else
        CS_TRY(MPI_Recv(at, n, type, peer, s->tag, team->comm, MPI_STATUS_IGNORE));
    return is_long ? MPI_Type_free(&type) : MPI_SUCCESS;
}

static int cs_run_steps(const cs_call *c)
{
    for (const cs_step *s = c->steps; s->what != CS_END; s++) {
        if (s->what == CS_WAIT) {
            CS_TRY(MPI_Wait(&c->team->requests[s->request], MPI_STATUS_IGNORE));
        } else if (s->what == CS_REDUCE) {
            CS_TRY(cs_reduce(c, cs_address(c, &s->to), cs_address(c, &s->from), cs_elements(c, s->length)));
        } else if (s->what == CS_COPY) {
            cs_copy(cs_address(c, &s->to), cs_address(c, &s->from), cs_elements(c, s->length) * c->width);
        } else {
            CS_TRY(cs_message(c, s));
        }
    }
    return MPI_SUCCESS;
}

/* Rounds a size up, and an offset of either sign down, to what suits any type. */
static size_t cs_padded(size_t size) { return (size + 63) / 64 * 64; }
static uintptr_t cs_aligned(MPI_Aint offset) { return (uintptr_t)offset / 64 * 64; }

/* Finds room for the packed buffers, and for the operands of an operator that wants them unpacked. */
static int cs_reserve_packed(cs_call *c)
{
    const size_t src = c->src.plain ? 0 : cs_padded((size_t)c->src.blocks * cs_block_bytes(&c->src));
    const size_t dst = c->dst.plain ? 0 : cs_padded((size_t)c->dst.blocks * cs_block_bytes(&c->dst));
    size_t operand = 0;
    MPI_Aint first = 0;
    if (c->op != MPI_OP_NULL) {
        MPI_Aint lower, extent, reach;
        CS_TRY(MPI_Type_get_extent(c->dst.type, &lower, &extent));
        CS_TRY(MPI_Type_get_true_extent(c->dst.type, &first, &reach));
        const MPI_Aint stride = extent < 0 ? -extent : extent, most = 1 + (1 << 18) / (stride + 1);
        const MPI_Aint padding = stride < 4096 ? stride : 4096; /* which an operator may copy along */
        c->batch = c->dst.count < most ? c->dst.count : (int)most;
        first -= padding + (extent < 0 ? (c->batch - 1) * stride : 0);
        operand = cs_padded((size_t)(reach + (c->batch - 1) * stride + 2 * padding + 64));
    }
    cs_memory *memory = &c->team->packed;
    const size_t needed = src + dst + 2 * operand;
    if (needed > memory->size && !cs_grow(memory, needed))
        return MPI_ERR_NO_MEM; /* the other ranks have started, so it is too late for the library */
    const uintptr_t start = (uintptr_t)memory->start;
    if (!c->src.plain)
        c->bases[CS_SRC] = start;
    if (!c->dst.plain)
        c->bases[CS_DST] = start + src;
    c->operands[0] = start + src + dst - cs_aligned(first);
    c->operands[1] = c->operands[0] + operand;
    return MPI_SUCCESS;
}

static int cs_run_packed(cs_call *c)
{
    CS_TRY(cs_reserve_packed(c));
    CS_TRY(cs_convert_blocks(c, CS_PACK, &c->src, c->bases[CS_SRC]));
    CS_TRY(cs_convert_blocks(c, CS_PACK, &c->dst, c->bases[CS_DST]));
    CS_TRY(cs_run_steps(c));
    return cs_convert_blocks(c, CS_UNPACK, &c->dst, c->bases[CS_DST]);
}

static int cs_run(cs_call *c)
{
    c->bases[CS_SRC] = c->src.start;
    c->bases[CS_DST] = c->dst.start;
    c->bases[CS_TMP] = (uintptr_t)c->team->tmp.start;
    const int err = c->src.plain && c->dst.plain ? cs_run_steps(c) : cs_run_packed(c);
    if (err != MPI_SUCCESS)
        MPI_Comm_call_errhandler(c->comm, err);
    return err;
}
