/* A rank's buffers, which of their bytes stand for data, and the C library's functions for memory. */
#include "recorder.h"

#include <errno.h>
#include <sys/mman.h>

enum { PAGE = 4096, ALIGNMENT = 64, GARBAGE = 0xa5 };

/* Returns addresses that were never used. They cost no memory until they are touched. */
char *reserve(long length)
{
    static char *next;
    static long left;
    length = (length + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (length > left) {
        left = MAX(length, 1L << 28);
        next = mmap(NULL, left, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (next == MAP_FAILED)
            stop(TOO_LARGE, "finds no room for %ld bytes in the address space", length);
        madvise(next, left, MADV_NOHUGEPAGE);
    }
    left -= length;
    next += length;
    return next - length;
}

/* The margins belong to the buffer, so that an overrun is not taken for a use of its neighbour. */
void place_buffer(long index, long length, long margin)
{
    margin = (margin + ALIGNMENT) / ALIGNMENT * ALIGNMENT;
    char *start = reserve(length + 2 * margin) + margin;
    me->buffers.at[index] = (Buffer){.start = start, .length = length, .margin = margin, .site = me->site};
}

void *allocate(size_t length)
{
    if (length > 1UL << 44)
        return NULL;
    spend(20);
    long index = APPEND(me->buffers, (Buffer){0});
    place_buffer(index, length, 256 + MIN(length, 1UL << 24));
    /* Fresh memory must not pass for zeros. */
    return memset(me->buffers.at[index].start, GARBAGE, MIN(length, PAGE / 4));
}

static bool is_near(long index, const char *at)
{
    const Buffer *b = &me->buffers.at[index];
    return at >= b->start - b->margin && at < b->start + b->length + b->margin;
}

static long buffer_at(const char *at)
{
    for (long i = STATICS; i >= SRC; i--)
        if (is_near(i, at))
            return i;
    long count = me->buffers.len;
    for (long i = count - 1; i >= FIRST_ALLOCATION; i--) {
        if (is_near(i, at)) {
            spend((count - i) / 8);
            return i;
        }
    }
    return NOTHING;
}

/* Returns what a span must stay within: its buffer, or among the statics the variable in which it starts. */
static Span bounds_of(Span span)
{
    if (span.buffer == STATICS)
        EACH(variable, world.variables)
            if (span.offset >= variable->offset && span.offset < variable->offset + variable->length)
                return *variable;
    return (Span){span.buffer, 0, me->buffers.at[span.buffer].length};
}

static void refuse_span(Span span, enum access access)
{
    const Span bounds = bounds_of(span);
    const Buffer *b = &me->buffers.at[span.buffer];
    const char *names[] = {"the send buffer", "the receive buffer", "its stack", "a static variable"};
    const char *verb = access == READ ? "reads" : "writes";
    char text[200];
    if (b->freed)
        snprintf(text, sizeof text, "%s memory that it has freed", verb);
    else
        snprintf(text, sizeof text, "%s %lu bytes at offset %ld of %s, which has %ld bytes", verb, span.length,
                 span.offset - bounds.offset, span.buffer < REGISTERS ? names[span.buffer] : "an allocation",
                 bounds.length);
    stop_with(span.buffer < REGISTERS ? (Site){0} : b->site, OUT_OF_BOUNDS, text);
}

/* Finds the span of some bytes, and ends the case if they leave their buffer. */
Span locate(const void *at, long length, enum access access)
{
    long index = length ? buffer_at(at) : NOTHING;
    if (index == NOTHING)
        return (Span){NOTHING, (long)at, length};
    const Buffer *b = &me->buffers.at[index];
    Span span = {index, (const char *)at - b->start, length};
    const Span bounds = length > 1 ? bounds_of(span) : (Span){index, 0, b->length};
    if (b->freed || length < 0 || span.offset < 0 || length > bounds.offset + bounds.length - span.offset)
        refuse_span(span, access);
    if (index == STATICS && access == WRITE)
        world.traits |= STATEFUL;
    return span;
}

/* Returns the bytes from an address to the end of its buffer, or -1 if it lies in none. */
long room_after(const void *at)
{
    long index = buffer_at(at);
    if (index == NOTHING)
        return -1;
    const long offset = (const char *)at - me->buffers.at[index].start;
    const Span bounds = bounds_of((Span){index, offset, 0});
    return bounds.offset + bounds.length - offset;
}

char *address(Span span)
{
    return span.buffer == NOTHING ? (char *)span.offset : me->buffers.at[span.buffer].start + span.offset;
}

static long end_of(Span span) { return span.offset + span.length; }

/* Returns the index of the first run that ends after an offset. */
static long first_after(const Spans *runs, long offset)
{
    long low = 0, high = runs->len;
    while (low < high) {
        long middle = (low + high) / 2;
        if (end_of(runs->at[middle]) > offset)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* Returns how many bytes from the start of a span are alike, and tells whether those are data. */
long run_length(Span span, bool *is_data)
{
    *is_data = false;
    if (span.buffer == NOTHING)
        return span.length;
    const Spans *runs = &me->buffers.at[span.buffer].data;
    long i = first_after(runs, span.offset);
    if (i == runs->len)
        return span.length;
    *is_data = runs->at[i].offset <= span.offset;
    return MIN(span.length, (*is_data ? end_of(runs->at[i]) : runs->at[i].offset) - span.offset);
}

bool has_data(Span span)
{
    bool is_data;
    return span.length > 0 && (run_length(span, &is_data) < span.length || is_data);
}

void mark(Span span, bool is_data)
{
    bool was_data;
    if (run_length(span, &was_data) == span.length && was_data == is_data)
        return;
    if (span.buffer == NOTHING)
        stop(OUT_OF_BOUNDS, "writes data to the address %#lx, which lies in none of its buffers", span.offset);

    /* The runs from first to last touch the span, and make way for at most two. */
    Spans *runs = &me->buffers.at[span.buffer].data;
    long first = first_after(runs, span.offset - 1), last = first;
    while (last < runs->len && runs->at[last].offset <= end_of(span))
        last++;
    long from = first < last ? MIN(span.offset, runs->at[first].offset) : span.offset;
    long to = first < last ? MAX(end_of(span), end_of(runs->at[last - 1])) : end_of(span);
    Span kept[2];
    int count = 0;
    if (is_data)
        kept[count++] = (Span){span.buffer, from, to - from};
    if (!is_data && from < span.offset)
        kept[count++] = (Span){span.buffer, from, span.offset - from};
    if (!is_data && to > end_of(span))
        kept[count++] = (Span){span.buffer, end_of(span), to - end_of(span)};
    long rest = runs->len - last;
    runs->at = with_room(runs->at, runs->len, &runs->room, sizeof span);
    memmove(runs->at + first + count, runs->at + last, rest * sizeof span);
    memcpy(runs->at + first, kept, count * sizeof span);
    runs->len = first + count + rest;
    spend(rest / 8);
}

/* Returns a place for data that the user's code keeps in no buffer. */
Span temporary(long length)
{
    Buffer *b = &me->buffers.at[REGISTERS];
    b->length += length;
    return (Span){REGISTERS, b->length - length, length};
}

static Span advance(Span span, long by) { return (Span){span.buffer, span.offset + by, span.length - by}; }
static Span first_bytes(Span span, long length) { return (Span){span.buffer, span.offset, length}; }

/* Notes that a span no longer holds data. */
void overwrite(Span span)
{
    while (span.length > 0) {
        bool is_data;
        long length = run_length(span, &is_data);
        if (is_data)
            record(COPY, first_bytes(span, length), (Span){NOTHING, 0, length}, (Span){0}, true);
        span = advance(span, length);
    }
}

/* The spans may overlap. */
void copy_span(Span target, Span source)
{
    check_open(source, READ);
    check_open(target, WRITE);
    if (target.buffer == source.buffer && target.offset == source.offset)
        return;
    long shift = target.offset - source.offset, at, n;
    if (overlap(target, source) && has_data(source) && is_moved_in_pieces(shift, source.length)) {
        for (long i = 0; piece_of_move(shift, source.length, i, &at, &n); i++)
            copy_span(first_bytes(advance(target, at), n), first_bytes(advance(source, at), n));
        return;
    }
    if (overlap(target, source) && has_data(source)) {
        Span between = locate(allocate(source.length), source.length, WRITE);
        copy_span(between, source);
        source = between;
    }
    while (source.length > 0) {
        bool is_data;
        long length = run_length(source, &is_data);
        if (is_data) {
            record(COPY, first_bytes(target, length), first_bytes(source, length), (Span){0}, false);
        } else {
            overwrite(first_bytes(target, length));
            spend(length / 16);
            memmove(address(target), address(source), length);
        }
        target = advance(target, length);
        source = advance(source, length);
    }
}

static void prepare_write(void *target, long length)
{
    Span span = locate(target, length, WRITE);
    check_open(span, WRITE);
    overwrite(span);
}

/* Hands a result to the user's code. */
void set_bytes(void *target, const void *source, long length)
{
    prepare_write(target, length);
    memcpy(target, source, length);
}

void release(void *start)
{
    long index = buffer_at(start);
    if (index == NOTHING) /* the C library has allocated it, as strdup does */
        return;
    Buffer *b = &me->buffers.at[index];
    if (index < FIRST_ALLOCATION || start != b->start || b->freed)
        stop(CRASHED, b->freed ? "frees the same memory twice" : "frees an address that malloc has not returned");
    EACH(request, me->open)
        EACH(span, (*request)->spans)
            if (span->buffer == index)
                stop_with((*request)->site, RACE, "frees the buffer of a request that it has not waited for");
    b->freed = true;
}

/* The linker sends the user's calls of NAME to __wrap_NAME. */

EXPORT void *__wrap_malloc(size_t length)
{
    ENTER();
    return allocate(length);
}

EXPORT void *__wrap_calloc(size_t count, size_t size)
{
    ENTER();
    size_t length;
    void *start = __builtin_mul_overflow(count, size, &length) ? NULL : allocate(length);
    return start ? memset(start, 0, MIN(length, PAGE / 4)) : NULL;
}

EXPORT void *__wrap_aligned_alloc(size_t alignment, size_t length)
{
    ENTER();
    if (alignment > ALIGNMENT) {
        long margin = (256 + MIN(length, 1UL << 24) + ALIGNMENT) / ALIGNMENT * ALIGNMENT;
        reserve(-(uintptr_t)(reserve(0) + margin) % alignment);
    }
    return allocate(length);
}

EXPORT int __wrap_posix_memalign(void **start, size_t alignment, size_t length)
{
    void *allocated = __wrap_aligned_alloc(alignment, length);
    ENTER();
    LAST(me->buffers)->site = me->site;
    SET(start, allocated);
    return allocated ? 0 : ENOMEM;
}

EXPORT void *__wrap_realloc(void *old, size_t length)
{
    ENTER();
    void *start = allocate(length);
    long index = buffer_at(old);
    if (start && index != NOTHING) {
        long kept = MIN((long)length, me->buffers.at[index].length);
        copy_span(locate(start, kept, WRITE), locate(old, kept, READ));
        release(old);
    }
    return start;
}

EXPORT void __wrap_free(void *start)
{
    ENTER();
    release(start);
}

int MPI_Alloc_mem(MPI_Aint length, MPI_Info info, void *start)
{
    ENTER();
    SET((void **)start, allocate(length));
    return MPI_SUCCESS;
}

int MPI_Free_mem(void *start)
{
    ENTER();
    release(start);
    return MPI_SUCCESS;
}

EXPORT void *__wrap_memcpy(void *target, const void *source, size_t length)
{
    ENTER();
    Span from = locate(source, length, READ), to = locate(target, length, WRITE);
    if (target != source && overlap(to, from))
        stop(RACE, "calls memcpy on ranges that overlap, which is undefined: use memmove");
    copy_span(to, from);
    return target;
}

EXPORT void *__wrap_memmove(void *target, const void *source, size_t length)
{
    ENTER();
    Span from = locate(source, length, READ);
    copy_span(locate(target, length, WRITE), from);
    return target;
}

EXPORT void *__wrap_memset(void *target, int byte, size_t length)
{
    ENTER();
    prepare_write(target, length);
    char *start = target, *end = start + length;
    if (byte == 0 && length > 16 * PAGE && buffer_at(target) != STATICS) { /* pages that are dropped read as zeros */
        char *from = start + -(uintptr_t)start % PAGE, *to = end - (uintptr_t)end % PAGE;
        madvise(from, to - from, MADV_DONTNEED);
        memset(to, 0, end - to);
        end = from;
    }
    spend((end - start) / 16);
    return memset(start, byte, end - start);
}

EXPORT int __wrap_memcmp(const void *a, const void *b, size_t length)
{
    ENTER();
    if (has_data(locate(a, length, READ)) || has_data(locate(b, length, READ)))
        stop(REFUSED, "branches on its data, and a proof must hold for all data");
    return memcmp(a, b, length);
}

/* Clang calls these from version 15 on. */
EXPORT void *__tsan_memcpy(void *, const void *, size_t) __attribute__((alias("__wrap_memcpy")));
EXPORT void *__tsan_memmove(void *, const void *, size_t) __attribute__((alias("__wrap_memmove")));
EXPORT void *__tsan_memset(void *, int, size_t) __attribute__((alias("__wrap_memset")));
