/* Copies and sums within a rank. The rounds of a loop become one step for each thing that its body does. */
#include "recorder.h"

enum { LONGEST_BODY = 64 };

static int spans_in(const Step *step) { return step->kind == REDUCE ? 3 : 2; }

/* Reports whether a step does what an earlier one does, on the bytes that lie some distance from that one's. */
static bool follows(const Step *step, const Step *earlier, long shift)
{
    if (!earlier->by_loop || earlier->kind != step->kind)
        return false;
    for (int i = 0; i < spans_in(step); i++) {
        Span old = earlier->spans.at[i], span = step->spans.at[i];
        if (old.buffer != span.buffer || (old.buffer != NOTHING && span.offset - old.offset != shift))
            return false;
    }
    return shift == earlier->spans.at[0].length || shift == -step->spans.at[0].length;
}

/* Joins a round of n steps to the n of the earlier rounds, forwards or backwards, if that means the same. */
static bool join(Step *earlier, const Step *round, int n)
{
    if (!earlier->by_loop)
        return false;
    const long shift = round->spans.at[0].offset - earlier->spans.at[0].offset;
    Span longer[LONGEST_BODY][3];
    for (int k = 0; k < n; k++) {
        if (!follows(&round[k], &earlier[k], shift) || round[k].spans.at[0].length != round->spans.at[0].length ||
            earlier[k].spans.at[0].length != earlier->spans.at[0].length)
            return false;
        for (int i = 0; i < spans_in(&round[k]); i++) {
            Span old = earlier[k].spans.at[i], span = round[k].spans.at[i];
            longer[k][i] = (Span){old.buffer, MIN(old.offset, span.offset), old.length + span.length};
        }
    }
    spend(n * n / 2);
    for (int writer = 0; writer < n; writer++) /* no round may use what another writes */
        for (int k = 0; k < n; k++)
            for (int i = 0; i < spans_in(&round[k]); i++)
                if (longer[writer][0].offset != longer[k][i].offset && overlap(longer[writer][0], longer[k][i]))
                    return false;
    for (int k = 0; k < n; k++)
        memcpy(earlier[k].spans.at, longer[k], spans_in(&round[k]) * sizeof(Span));
    return true;
}

/* Finds a loop whose body of several steps has just ended another round. */
static void join_longer_body(void)
{
    Step *end = me->steps->at + me->steps->len;
    for (int n = 2; n <= LONGEST_BODY && 2 * n <= me->steps->len && end[-n].by_loop; n++) {
        if (join(end - 2 * n, end - n, n)) {
            drop_steps(n);
            return;
        }
    }
}

/* Notes target = a, or target = a + b. */
void record(enum step_kind kind, Span target, Span a, Span b, bool by_loop)
{
    Span spans[] = {target, a, b};
    const Step fresh = {.kind = kind, .spans.at = spans};
    mark(target, a.buffer != NOTHING || kind == REDUCE);
    if (by_loop && me->steps->len > 0 && join(LAST(*me->steps), &fresh, 1))
        return;
    Step *step = add_step(kind);
    step->by_loop = by_loop;
    for (int i = 0; i < spans_in(step); i++)
        APPEND(step->spans, spans[i]);
    if (by_loop)
        join_longer_body();
}
