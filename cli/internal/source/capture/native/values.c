/* Loops that copy or add by hand. The compiler reports each load, store and comparison, as it would to a sanitizer.
 *
 * Just before data is loaded, a random value is put there. What a later store writes then tells which loads it comes
 * from: it equals one of them, or their sum. */
#include "recorder.h"

enum { MOST_LOADS = 8192, USED_LOADS_KEPT = 8 };

/* A store is reported before it happens, so it is judged at the next event. */
static struct {
    char *at;
    Span span;
    uint64_t before;
    Site site;
} store;

static void note_site(void *return_address) { me->site.inner = (char *)return_address - world.code - 1; }

/* Returns a value of up to 8 bytes, or else a hash of it. */
static uint64_t value_at(const char *at, long length)
{
    uint64_t value = 0;
    if (length == 1)
        return (unsigned char)*at;
    for (long i = 0; i < length; i += 8) {
        uint64_t word = 0;
        memcpy(&word, at + i, MIN(8, length - i));
        value = value * 0x9e3779b97f4a7c15 + word;
    }
    return value;
}

typedef union { uint64_t bits; double wide; float narrow; } Number;

static uint64_t plus(uint64_t a, uint64_t b)
{
    Number x = {a}, y = {b};
    if (world.type == MPI_DOUBLE)
        x.wide += y.wide;
    else if (world.type == MPI_FLOAT)
        x.narrow += y.narrow;
    else
        x.bits = (a + b) & (~0UL >> (64 - 8 * world.width));
    return x.bits;
}

/* Floating-point values have a sign and a fraction, and so few digits that their sums are exact. */
static void fill(char *at, long length)
{
    for (long i = 0; i < length; i += 8) {
        Number n = {draw()};
        if (length == world.width && world.type == MPI_DOUBLE)
            n.wide = ((int64_t)n.bits >> 24 | 1) / 64.0;
        if (length == world.width && world.type == MPI_FLOAT)
            n.narrow = ((int64_t)n.bits >> 46 | 1) / 64.0f;
        memcpy(at + i, &n, MIN(8, length - i));
    }
}

static Load *load_of(uint64_t value, long length)
{
    for (long i = me->loads.len - 1; i >= 0; i--)
        if (me->loads.at[i].value == value && me->loads.at[i].span.length == length)
            return &me->loads.at[i];
    return NULL;
}

/* Keeps a value whose place is about to change. */
static void spill(Load *load)
{
    if (load->span.buffer == REGISTERS)
        return;
    Span kept = temporary(load->span.length);
    record(COPY, kept, load->span, (Span){0}, true);
    load->span = kept;
}

/* Forgets the loads that have served and are old, or lie in a span. */
static void forget(Span changed)
{
    long kept = 0;
    for (long i = 0; i < me->loads.len; i++) {
        Load load = me->loads.at[i];
        if (!load.used || (i >= me->loads.len - USED_LOADS_KEPT && !overlap(load.span, changed)))
            me->loads.at[kept++] = load;
    }
    spend(me->loads.len);
    me->loads.len = kept;
}

/* Finds the loads whose sum is a value: the latest unused ones, and perhaps one that has served before. */
static long find_terms(uint64_t value, Load **terms)
{
    long count = 0;
    uint64_t sum = 0;
    for (long i = me->loads.len - 1; i >= 0; i--) {
        Load *load = &me->loads.at[i];
        if (load->used || load->span.length != world.width)
            continue;
        terms[count++] = load;
        sum = plus(sum, load->value);
        if (sum == value)
            return count;
    }
    for (long i = me->loads.len - 1; i >= 0 && count > 0 && world.width >= 4; i--) {
        terms[count] = &me->loads.at[i];
        if (terms[count]->used && terms[count]->span.length == world.width && plus(sum, terms[count]->value) == value)
            return count + 1;
    }
    return 0;
}

static bool can_add(long length)
{
    bool is_half = world.type == MPIX_C_FLOAT16 || world.type == MPIX_BFLOAT16;
    return length == world.width && length <= 8 && !is_half && world.type != MPI_C_FLOAT_COMPLEX;
}

static void explain_store(Span target, uint64_t value)
{
    static Load *terms[MOST_LOADS + 1];
    Load *same = load_of(value, target.length);
    long count = 0;
    if ((!same || same->used) && can_add(target.length))
        count = find_terms(value, terms);
    /* A short value may equal an old one by chance. */
    if (count == 0 && same && (!same->used || target.length >= 4 || has_data(target)))
        terms[count++] = same;
    for (long i = 0; i < count; i++)
        terms[i]->used = true;
    EACH(load, me->loads)
        if (!load->used && overlap(load->span, target))
            spill(load);

    if (count == 0)
        overwrite(target);
    if (count == 1)
        record(COPY, target, terms[0]->span, (Span){0}, true);
    if (count > 1) {
        world.traits |= HAND_SUM;
        Span sum = terms[count - 1]->span, partial = count > 2 ? temporary(target.length) : target;
        for (long i = count - 2; i >= 0; i--) {
            record(REDUCE, i > 0 ? partial : target, sum, terms[i]->span, true);
            sum = partial;
        }
    }
    forget(target);
    if (count > 0)
        APPEND(me->loads, (Load){target, value, true, me->site});
}

static void settle_store(void)
{
    if (!store.at)
        return;
    Site now = me->site;
    me->site = store.site;
    uint64_t value = value_at(store.at, store.span.length);
    store.at = NULL;
    explain_store(store.span, value);
    me->site = now;
}

void enter(void *return_address)
{
    settle_store();
    note_site(return_address);
    long kept = 0;
    EACH(load, me->loads) {
        if (!load->used) {
            spill(load);
            me->loads.at[kept++] = *load;
        }
    }
    spend(kept);
    me->loads.len = kept;
}

void check_loads_used(void)
{
    EACH(load, me->loads) {
        if (!load->used) {
            me->site = load->site;
            stop(REFUSED, "reads data, and neither copies it nor adds it up in the call's type: "
                          "use MPI_Reduce_local, and do not branch on data");
        }
    }
}

static void on_load(char *at, long length, void *return_address)
{
    if (!me)
        return;
    note_site(return_address);
    Span span = locate(at, length, READ);
    /* For the assignment of a structure, gcc reports the store first. */
    bool is_to_come = store.at && store.span.length == length && !overlap(store.span, span) && has_data(span) &&
                      value_at(store.at, length) == store.before;
    if (!is_to_come)
        settle_store();
    check_open(span, READ);
    if (!has_data(span))
        return;
    bool is_data;
    if (run_length(span, &is_data) < length)
        stop(REFUSED, "loads data together with other bytes: use memcpy");
    if (me->loads.len >= (length == 1 ? 200 : MOST_LOADS))
        check_loads_used();
    uint64_t value;
    do {
        fill(at, length);
        value = value_at(at, length);
    } while (value == 0 || load_of(value, length));
    world.deeds++;
    spend(80 + length / 8 + me->loads.len);
    APPEND(me->loads, (Load){span, value, false, me->site});
}

static void on_store(char *at, long length, void *return_address)
{
    if (!me)
        return;
    settle_store();
    note_site(return_address);
    Span span = locate(at, length, WRITE);
    check_open(span, WRITE);
    if (me->loads.len == 0 && !has_data(span))
        return;
    store.before = value_at(at, length);
    store.at = at;
    store.span = span;
    store.site = me->site;
}

/* Values of less than 4 bytes would equal a loop's counter by chance. */
#define MAY_BE_DATA(size) (size >= 4 && me && me->loads.len > 0 && LAST(me->loads)->span.length == size)

static void on_compare(uint64_t a, uint64_t b, long length, void *return_address)
{
    if (!load_of(a, length) && !load_of(b, length))
        return;
    note_site(return_address);
    stop(REFUSED, "branches on its data, and a proof must hold for all data: use MPI_Reduce_local");
}

#define CALLER __builtin_return_address(0)
#define ACCESSES(size) \
    EXPORT void __tsan_read##size(void *at) { on_load(at, size, CALLER); } \
    EXPORT void __tsan_write##size(void *at) { on_store(at, size, CALLER); } \
    EXPORT void __tsan_unaligned_read##size(void *at) { on_load(at, size, CALLER); } \
    EXPORT void __tsan_unaligned_write##size(void *at) { on_store(at, size, CALLER); }
ACCESSES(1)
ACCESSES(2)
ACCESSES(4)
ACCESSES(8)
ACCESSES(16)
EXPORT void __tsan_read_range(void *at, long length) { on_load(at, length, CALLER); }
EXPORT void __tsan_write_range(void *at, long length) { on_store(at, length, CALLER); }

#define COMPARISON(name, type) \
    EXPORT void __sanitizer_cov_trace_##name(type a, type b) \
    { \
        if (MAY_BE_DATA((long)sizeof a)) \
            on_compare(value_at((char *)&a, sizeof a), value_at((char *)&b, sizeof b), sizeof a, CALLER); \
    }
COMPARISON(cmp1, uint8_t)
COMPARISON(cmp2, uint16_t)
COMPARISON(cmp4, uint32_t)
COMPARISON(cmp8, uint64_t)
COMPARISON(const_cmp1, uint8_t)
COMPARISON(const_cmp2, uint16_t)
COMPARISON(const_cmp4, uint32_t)
COMPARISON(const_cmp8, uint64_t)
COMPARISON(cmpf, float)
COMPARISON(cmpd, double)

EXPORT void __sanitizer_cov_trace_switch(uint64_t value, uint64_t *cases)
{
    long length = cases[1] / 8;
    value = value_at((char *)&value, MIN(length, 8));
    if (MAY_BE_DATA(length))
        on_compare(value, value, length, CALLER);
}

EXPORT void __sanitizer_cov_trace_pc(void)
{
    if (!me)
        return;
    note_site(CALLER);
    spend(1);
}

EXPORT void __tsan_init(void) {}

EXPORT void __tsan_func_entry(void *caller)
{
    if (!me)
        return;
    if (++me->depth == 2)
        me->site.outer = (char *)caller - world.code - 1;
    if ((char *)__builtin_frame_address(0) < me->buffers.at[STACK].start)
        stop(CRASHED, "overflows its stack");
}

/* What lay in the function's frame is gone, unless a variable still holds it. */
EXPORT void __tsan_func_exit(void)
{
    if (!me)
        return;
    settle_store();
    const Buffer *stack = &me->buffers.at[STACK];
    if (stack->data.len > 0) {
        char *frame = *(char **)__builtin_frame_address(0);
        Span gone = {STACK, 0, frame - stack->start};
        EACH(load, me->loads)
            if (!load->used && overlap(load->span, gone))
                spill(load);
        mark(gone, false);
    }
    if (--me->depth == 1)
        me->site.outer = 0;
}
