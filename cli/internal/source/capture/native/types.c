/* Datatypes, and the copies and reductions that follow them. */
#include "recorder.h"

#include <limits.h>

typedef struct {
    MPI_Datatype base; /* the predefined type of all its elements, if there is one */
    long size, lower, upper;
    Spans blocks;
    bool committed, freed;
} Type;

static LIST(Type) types;

enum { PREDEFINED = MPI_LONG_INT };

void define_types(void)
{
    const long sizes[PREDEFINED] = {4, 8, 2, 2, 16, 1, 2, 4, 8, 16, 1, 2, 4, 8, 16, 8, 16, 32, 1, 1, 1, 8, 8, 16, 16};
    APPEND(types, (Type){.freed = true});
    for (int i = 0; i < PREDEFINED; i++) {
        Type type = {.base = i + 1, .size = sizes[i], .upper = sizes[i], .committed = true};
        APPEND(type.blocks, (Span){0, 0, sizes[i]});
        APPEND(types, type);
    }
}

static Type *type_of(MPI_Datatype handle)
{
    if (handle < 0 || handle >= types.len || types.at[handle].freed)
        stop(CRASHED, "passes a datatype that is null, freed or not valid");
    return &types.at[handle];
}

long size_of(MPI_Datatype type) { return type_of(type)->size; }
long extent_of(MPI_Datatype type) { return type_of(type)->upper - type_of(type)->lower; }

static void add_block(Spans *blocks, long offset, long length)
{
    spend(1);
    if (blocks->len > 0 && LAST(*blocks)->offset + LAST(*blocks)->length == offset)
        LAST(*blocks)->length += length;
    else if (length > 0)
        APPEND(*blocks, (Span){0, offset, length});
}

static void add_blocks(Spans *blocks, long offset, long count, MPI_Datatype handle)
{
    if (count < 0)
        stop(OUT_OF_BOUNDS, "passes the negative count %ld", count);
    const Type *type = type_of(handle);
    long extent = extent_of(handle);
    if (type->blocks.len == 1 && type->size == extent) {
        add_block(blocks, offset + type->blocks.at[0].offset, count * extent);
        return;
    }
    for (long i = 0; i < count && type->size > 0; i++)
        EACH(block, type->blocks)
            add_block(blocks, offset + i * extent + block->offset, block->length);
}

Spans spans_of(const void *start, long count, MPI_Datatype type, enum access access)
{
    if (!type_of(type)->committed)
        stop(CRASHED, "uses a datatype that it has not committed");
    Spans spans = {0};
    add_blocks(&spans, (long)start, count, type);
    EACH(span, spans) {
        if (start == MPI_IN_PLACE || (unsigned long)span->offset < 4096)
            stop(OUT_OF_BOUNDS, "passes %s as a buffer", start == MPI_IN_PLACE ? "MPI_IN_PLACE" : "a null pointer");
        *span = locate((char *)span->offset, span->length, access);
    }
    return spans;
}

void copy_typed(void *target, long count, MPI_Datatype type, const void *source, long source_count,
                MPI_Datatype source_type)
{
    if (count * size_of(type) != source_count * size_of(source_type))
        stop(SIZE_MISMATCH, "gives a collective %ld bytes where it expects %ld", source_count * size_of(source_type),
             count * size_of(type));
    Spans from = spans_of(source, source_count, source_type, READ), to = spans_of(target, count, type, WRITE);
    for (Span *a = from.at, *b = to.at; a < from.at + from.len;) {
        long length = MIN(a->length, b->length);
        copy_span((Span){b->buffer, b->offset, length}, (Span){a->buffer, a->offset, length});
        *a = (Span){a->buffer, a->offset + length, a->length - length};
        *b = (Span){b->buffer, b->offset + length, b->length - length};
        a += a->length == 0;
        b += b->length == 0;
    }
}

static long double apply(MPI_Op op, long double a, long double b)
{
    switch (op) {
    case MPI_SUM: return a + b;
    case MPI_PROD: return a * b;
    case MPI_MAX: return MAX(a, b);
    case MPI_MIN: return MIN(a, b);
    case MPI_LAND: return a && b;
    case MPI_LOR: return a || b;
    case MPI_LXOR: return !a != !b;
    case MPI_BAND: return (long)a & (long)b;
    case MPI_BOR: return (long)a | (long)b;
    case MPI_BXOR: return (long)a ^ (long)b;
    }
    return b;
}

/* Really reduces bytes that are not data, such as counts. */
static void compute(const char *in, char *inout, long length, MPI_Datatype base, MPI_Op op)
{
#define CASE(handle, type) \
    case handle: \
        for (long i = 0; i < length / (long)sizeof(type); i++) \
            ((type *)inout)[i] = apply(op, ((const type *)in)[i], ((type *)inout)[i]); \
        break;
    spend(length / 4);
    switch (op >= MPI_MAXLOC ? MPI_DATATYPE_NULL : base) {
        CASE(MPI_FLOAT, float)
        CASE(MPI_DOUBLE, double)
        CASE(MPI_INT8_T, int8_t)
        CASE(MPI_INT16_T, int16_t)
        CASE(MPI_INT32_T, int32_t)
        CASE(MPI_INT64_T, int64_t)
        CASE(MPI_UINT8_T, uint8_t)
        CASE(MPI_UINT16_T, uint16_t)
        CASE(MPI_UINT32_T, uint32_t)
        CASE(MPI_UINT64_T, uint64_t)
        CASE(MPI_C_BOOL, bool)
    default: /* with the call's own type and operator, these bytes are padding */
        if (base != world.type || op != world.op)
            stop(REFUSED, "reduces values of its own with a type or an operator that collsim does not compute");
    }
#undef CASE
}

static bool is_zero(Span span)
{
    const char *bytes = address(span);
    spend(span.length / 16);
    return bytes[0] == 0 && memcmp(bytes, bytes + 1, span.length - 1) == 0;
}

static void reduce_span(Span in, Span inout, MPI_Datatype base, MPI_Op op)
{
    check_open(in, READ);
    check_open(inout, WRITE);
    if (has_data(in) || has_data(inout)) {
        if (op != world.op)
            stop(WRONG_RESULT, "reduces data with another operator than the call's");
        if (base != world.type)
            stop(WRONG_RESULT, "reduces data as another type than the call's");
    }
    bool zero_is_neutral = op == MPI_SUM || op == MPI_BOR || op == MPI_BXOR;
    for (long done = 0; done < in.length;) {
        Span a = {in.buffer, in.offset + done, in.length - done}, b = {inout.buffer, inout.offset + done, a.length};
        bool a_is_data, b_is_data;
        b.length = run_length(a, &a_is_data);
        b.length = run_length(b, &b_is_data);
        a.length = b.length;
        done += a.length;
        if (!a_is_data && !b_is_data)
            compute(address(a), address(b), a.length, base, op);
        else if (!b_is_data && zero_is_neutral && is_zero(b))
            record(COPY, b, a, (Span){0}, false);
        else if (a_is_data || !zero_is_neutral || !is_zero(a))
            record(REDUCE, b, a_is_data ? a : (Span){NOTHING, 0, a.length}, b, false);
    }
}

void reduce(const void *in, void *inout, long count, MPI_Datatype type, MPI_Op op)
{
    Spans a = spans_of(in, count, type, READ), b = spans_of(inout, count, type, WRITE);
    for (long i = 0; i < a.len; i++)
        reduce_span(a.at[i], b.at[i], type_of(type)->base, op);
    free(a.at);
    free(b.at);
}

int MPI_Reduce_local(const void *in, void *inout, int count, MPI_Datatype type, MPI_Op op)
{
    ENTER();
    reduce(in, inout, count, type, op);
    return MPI_SUCCESS;
}

int MPI_Op_commutative(MPI_Op op, int *commutes)
{
    ENTER();
    SET(commutes, world.commutes);
    return MPI_SUCCESS;
}

int MPI_Type_size(MPI_Datatype type, int *size)
{
    ENTER();
    SET(size, size_of(type) > INT_MAX ? MPI_UNDEFINED : size_of(type));
    return MPI_SUCCESS;
}

int MPI_Type_size_x(MPI_Datatype type, MPI_Count *size)
{
    ENTER();
    SET(size, size_of(type));
    return MPI_SUCCESS;
}

int MPI_Type_get_extent(MPI_Datatype type, MPI_Aint *lower, MPI_Aint *extent)
{
    ENTER();
    SET(lower, type_of(type)->lower);
    SET(extent, extent_of(type));
    return MPI_SUCCESS;
}

int MPI_Type_get_true_extent(MPI_Datatype type, MPI_Aint *lower, MPI_Aint *extent)
{
    ENTER();
    const Spans *blocks = &type_of(type)->blocks;
    long from = blocks->len ? blocks->at[0].offset : 0, to = from;
    EACH(block, *blocks) {
        from = MIN(from, block->offset);
        to = MAX(to, block->offset + block->length);
    }
    SET(lower, from);
    SET(extent, to - from);
    return MPI_SUCCESS;
}

/* It tells only whether a type is predefined. */
int MPI_Type_get_envelope(MPI_Datatype type, int *integers, int *addresses, int *datatypes, int *combiner)
{
    ENTER();
    type_of(type);
    SET(integers, 0);
    SET(addresses, 0);
    SET(datatypes, 0);
    SET(combiner, type <= PREDEFINED ? MPI_COMBINER_NAMED : MPI_UNDEFINED);
    return MPI_SUCCESS;
}

/* Adds some elements of an old type to a new one. */
static void add_part(Type *type, long offset, long count, MPI_Datatype old)
{
    add_blocks(&type->blocks, offset, count, old);
    if (count * size_of(old) == 0)
        return;
    long lower = offset + type_of(old)->lower, upper = lower + count * extent_of(old);
    bool is_first = type->size == 0;
    type->lower = is_first ? lower : MIN(type->lower, lower);
    type->upper = is_first ? upper : MAX(type->upper, upper);
    type->base = is_first || type->base == type_of(old)->base ? type_of(old)->base : MPI_DATATYPE_NULL;
    type->size += count * size_of(old);
}

static int create(Type type, MPI_Datatype *handle)
{
    SET(handle, APPEND(types, type));
    return MPI_SUCCESS;
}

/* Defines a constructor by the offset in bytes, the length and the old type of its block i. */
#define CONSTRUCTOR(name, blocks, offset, length, old, ...) \
    int name(__VA_ARGS__, MPI_Datatype *handle) \
    { \
        ENTER(); \
        Type type = {0}; \
        for (long i = 0; i < blocks; i++) \
            add_part(&type, offset, length, old); \
        return create(type, handle); \
    }
CONSTRUCTOR(MPI_Type_contiguous, 1, 0, count, old, int count, MPI_Datatype old)
CONSTRUCTOR(MPI_Type_vector, count, i * stride * extent_of(old), length, old,
            int count, int length, int stride, MPI_Datatype old)
CONSTRUCTOR(MPI_Type_create_hvector, count, i * stride, length, old,
            int count, int length, MPI_Aint stride, MPI_Datatype old)
CONSTRUCTOR(MPI_Type_indexed, count, offsets[i] * extent_of(old), lengths[i], old,
            int count, const int *lengths, const int *offsets, MPI_Datatype old)
CONSTRUCTOR(MPI_Type_create_indexed_block, count, offsets[i] * extent_of(old), length, old,
            int count, int length, const int *offsets, MPI_Datatype old)
CONSTRUCTOR(MPI_Type_create_hindexed, count, offsets[i], lengths[i], old,
            int count, const int *lengths, const MPI_Aint *offsets, MPI_Datatype old)
CONSTRUCTOR(MPI_Type_create_struct, count, offsets[i], lengths[i], olds[i],
            int count, const int *lengths, const MPI_Aint *offsets, const MPI_Datatype *olds)

int MPI_Type_dup(MPI_Datatype old, MPI_Datatype *handle)
{
    ENTER();
    return create(*type_of(old), handle);
}

int MPI_Type_create_resized(MPI_Datatype old, MPI_Aint lower, MPI_Aint extent, MPI_Datatype *handle)
{
    ENTER();
    Type type = *type_of(old);
    type.lower = lower;
    type.upper = lower + extent;
    type.committed = false;
    return create(type, handle);
}

int MPI_Type_commit(MPI_Datatype *handle)
{
    ENTER();
    type_of(*handle)->committed = true;
    return MPI_SUCCESS;
}

int MPI_Type_free(MPI_Datatype *handle)
{
    ENTER();
    if (*handle <= PREDEFINED)
        stop(CRASHED, "frees a datatype that it has not created");
    type_of(*handle)->freed = true;
    SET(handle, MPI_DATATYPE_NULL);
    return MPI_SUCCESS;
}

int MPI_Get_address(const void *at, MPI_Aint *result)
{
    ENTER();
    SET(result, (MPI_Aint)at);
    return MPI_SUCCESS;
}
