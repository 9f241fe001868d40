/* Point-to-point messages. Where MPI leaves a choice to timing, one is drawn, and the case counts as sampled. */
#include "recorder.h"

/* Ends the case if an access conflicts with an open request. Writes to data that is being sent are left to the
 * verifier, which knows whether the message has arrived by then. */
void check_open(Span span, enum access access)
{
    if (span.buffer == NOTHING || me->buffers.at[span.buffer].open == 0)
        return;
    spend(me->open.len / 8);
    EACH(open, me->open) {
        Request *request = *open;
        if (request->kind == SEND && (access == READ || has_data(span)))
            continue;
        EACH(used, request->spans) {
            if (!overlap(*used, span))
                continue;
            stop_with(request->site, RACE,
                      request->kind == SEND ? "writes the buffer of a send that it has not waited for"
                      : access == READ      ? "reads the buffer of a receive that it has not waited for"
                                            : "writes the buffer of a receive that it has not waited for");
        }
    }
}

static void count_open(Request *request, long change)
{
    EACH(span, request->spans)
        if (span->buffer != NOTHING)
            me->buffers.at[span->buffer].open += change;
}

static void take_out(Requests *list, Request *request)
{
    long i = 0;
    while (list->at[i] != request)
        i++;
    list->len--;
    memmove(list->at + i, list->at + i + 1, (list->len - i) * sizeof request);
}

static Step *step_of(Request *request) { return &request->owner->steps->at[request->step]; }

/* Cuts a send into runs of data and of other bytes, and copies the latter. */
static void pack(Request *send)
{
    EACH(whole, send->spans) {
        for (long done = 0; done < whole->length;) {
            Span span = {whole->buffer, whole->offset + done, whole->length - done};
            bool is_data;
            span.length = run_length(span, &is_data);
            done += span.length;
            Piece piece = {span.length, NULL};
            if (!is_data) {
                spend(span.length / 16);
                piece.bytes = memcpy(reserve(span.length), address(span), span.length);
                span.buffer = NOTHING;
                world.traits |= INFORMED;
            }
            APPEND(send->pieces, piece);
            APPEND(step_of(send)->spans, span);
        }
    }
}

/* Goes through a matched receive, piece by piece. It fills in the step, or else delivers the bytes. */
static void unpack(Request *receive, bool delivers)
{
    Span *whole = receive->spans.at;
    long used = 0;
    EACH(piece, receive->partner->pieces) {
        if (!delivers && piece->bytes)
            APPEND(step_of(receive)->spans, (Span){NOTHING, 0, piece->length});
        for (long done = 0; done < piece->length;) {
            Span span = {whole->buffer, whole->offset + used, MIN(whole->length - used, piece->length - done)};
            if (!delivers && !piece->bytes) {
                APPEND(step_of(receive)->spans, span);
            } else if (delivers && piece->bytes) {
                overwrite(span);
                memcpy(address(span), piece->bytes + done, span.length);
            } else if (delivers) {
                mark(span, true);
            }
            done += span.length;
            used += span.length;
            if (used == whole->length) {
                whole++;
                used = 0;
            }
        }
    }
}

static bool fits(const Request *receive, const Request *send)
{
    return receive->kind == RECV && send->kind == SEND && receive->context == send->context &&
           (receive->peer == MPI_ANY_SOURCE || receive->peer == send->owner->id) &&
           (receive->tag == MPI_ANY_TAG || receive->tag == send->tag);
}

/* Returns the first send that fits a receive. For any source, that is the first of a sender that is drawn. */
static Request *send_for(Request *receive)
{
    long candidates = 0;
    Request probe = *receive;
    if (receive->peer == MPI_ANY_SOURCE) {
        EACH(other, me->unmatched)
            if (fits(receive, *other) && draw() % ++candidates == 0)
                probe.peer = (*other)->owner->id;
    }
    EACH(other, me->unmatched)
        if (fits(&probe, *other))
            return *other;
    return NULL;
}

static Request *receive_for(Request *send)
{
    EACH(other, world.ranks[send->peer].unmatched)
        if (fits(*other, send))
            return *other;
    return NULL;
}

static void match(Request *receive, Request *send)
{
    if (send->length > receive->room) {
        char text[200];
        snprintf(text, sizeof text, "has room for %ld bytes, but rank %d sends it %ld", receive->room,
                 send->owner->id, send->length);
        me = receive->owner;
        me->site = receive->site;
        stop_with(send->site, send->length > receive->length ? SIZE_MISMATCH : OUT_OF_BOUNDS, text);
    }
    receive->partner = send;
    send->partner = receive;
    Step *step = step_of(receive);
    step->peer = send->owner->id;
    step->tag = send->tag;
    step->spans.len = 0;
    unpack(receive, false);
}

/* Lets the other ranks get ahead, so that there is something to choose from. */
void sample(void)
{
    world.traits |= SAMPLED | INFORMED;
    yield();
}

static Request address_to(enum step_kind kind, int peer, int tag, Comm *comm, long context)
{
    int least = kind == RECV ? -1 : 0;
    if (peer < least || peer >= comm->size)
        stop(CRASHED, "names rank %d, but its communicator has the ranks 0 to %d", peer, comm->size - 1);
    if (tag < least)
        stop(CRASHED, "passes the negative tag %d", tag);
    if (peer == MPI_ANY_SOURCE || tag == MPI_ANY_TAG)
        sample();
    return (Request){.owner = me, .kind = kind, .context = context, .tag = tag, .source = comm->rank, .site = me->site,
                     .peer = peer == MPI_ANY_SOURCE ? peer : comm->members[peer]};
}

/* Returns NULL for MPI_PROC_NULL. */
Request *post(enum step_kind kind, const void *start, long count, MPI_Datatype type, int peer, int tag, Comm *comm,
              long context)
{
    if (peer == MPI_PROC_NULL)
        return NULL;
    Request *request = malloc(sizeof *request);
    *request = address_to(kind, peer, tag, comm, context);
    enum access access = kind == SEND ? READ : WRITE;
    request->length = count * size_of(type);
    /* A receive often names the longest of several messages. Only the one that comes has to fit. */
    long room = room_after(start);
    if (kind == RECV && room >= 0 && request->length > room && size_of(type) == extent_of(type))
        count = room / size_of(type);
    request->room = count * size_of(type);
    request->spans = spans_of(start, count, type, access);
    request->step = me->steps->len;
    Step *step = add_step(kind);
    step->peer = request->peer;
    step->context = context;
    step->tag = tag;
    EACH(span, request->spans) {
        check_open(*span, access);
        bool is_whole = span->offset % world.width == 0 && span->length % world.width == 0;
        if (kind == RECV) /* this stands if no message comes */
            APPEND(step->spans, is_whole ? *span : (Span){NOTHING, 0, span->length});
    }
    if (kind == SEND)
        pack(request);
    count_open(request, 1);
    APPEND(me->open, request);

    Requests *queue = kind == SEND ? &world.ranks[request->peer].unmatched : &me->unmatched;
    Request *other = kind == SEND ? receive_for(request) : send_for(request);
    spend(queue->len / 8);
    if (other) {
        take_out(queue, other);
        match(kind == RECV ? request : other, kind == SEND ? request : other);
    } else {
        APPEND(*queue, request);
    }
    return request;
}

bool is_ready(const Request *request) { return request->partner || (request->kind == SEND && world.eager); }

static void report(MPI_Status *status, const Request *send)
{
    if (!status)
        return;
    MPI_Status result = {MPI_PROC_NULL, MPI_ANY_TAG, MPI_SUCCESS, 0};
    if (send)
        result = (MPI_Status){send->source, send->tag, MPI_SUCCESS, send->length};
    set_bytes(status, &result, sizeof result);
}

void complete(Request *request, MPI_Status *status)
{
    if (request) {
        add_step(WAIT)->peer = request->step;
        while (!is_ready(request))
            yield();
        world.progress = true;
        request->waited = true;
        count_open(request, -1);
        take_out(&me->open, request);
    }
    bool receives = request && request->kind == RECV;
    if (receives)
        unpack(request, true);
    report(status, receives ? request->partner : NULL);
}

static Request *start(enum step_kind kind, const void *at, int count, MPI_Datatype type, int peer, int tag,
                      MPI_Comm handle)
{
    Comm *comm = comm_of(handle);
    return post(kind, at, count, type, peer, tag, comm, comm->context);
}

static int hand_out(Request *request, MPI_Request *handle)
{
    SET(handle, 1 + APPEND(me->requests, request));
    return MPI_SUCCESS;
}

int MPI_Isend(const void *at, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm, MPI_Request *handle)
{
    ENTER();
    return hand_out(start(SEND, at, count, type, to, tag, comm), handle);
}

int MPI_Irecv(void *at, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm, MPI_Request *handle)
{
    ENTER();
    return hand_out(start(RECV, at, count, type, from, tag, comm), handle);
}

int MPI_Send(const void *at, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm)
{
    ENTER();
    complete(start(SEND, at, count, type, to, tag, comm), NULL);
    return MPI_SUCCESS;
}

/* The verifier takes every send as synchronous. */
int MPI_Ssend(const void *, int, MPI_Datatype, int, int, MPI_Comm) __attribute__((alias("MPI_Send")));
int MPI_Issend(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *) __attribute__((alias("MPI_Isend")));

int MPI_Recv(void *at, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm, MPI_Status *status)
{
    ENTER();
    complete(start(RECV, at, count, type, from, tag, comm), status);
    return MPI_SUCCESS;
}

int MPI_Sendrecv(const void *out, int out_count, MPI_Datatype out_type, int to, int out_tag, void *in, int in_count,
                 MPI_Datatype in_type, int from, int in_tag, MPI_Comm comm, MPI_Status *status)
{
    ENTER();
    Request *send = start(SEND, out, out_count, out_type, to, out_tag, comm);
    Request *receive = start(RECV, in, in_count, in_type, from, in_tag, comm);
    complete(send, NULL);
    complete(receive, status);
    return MPI_SUCCESS;
}

int MPI_Sendrecv_replace(void *at, int count, MPI_Datatype type, int to, int out_tag, int from, int in_tag,
                         MPI_Comm comm, MPI_Status *status)
{
    ENTER();
    long length = count * size_of(type);
    void *copy = allocate(length);
    copy_typed(copy, length, MPI_BYTE, at, count, type);
    Request *send = post(SEND, copy, length, MPI_BYTE, to, out_tag, comm_of(comm), comm_of(comm)->context);
    Request *receive = start(RECV, at, count, type, from, in_tag, comm);
    complete(send, NULL);
    complete(receive, status);
    return MPI_SUCCESS;
}

static bool probe(int from, int tag, MPI_Comm handle, MPI_Status *status)
{
    Request *send = NULL;
    world.traits |= SAMPLED | INFORMED; /* no step says that what follows waits for the sender */
    if (from != MPI_PROC_NULL) {
        Request wanted = address_to(RECV, from, tag, comm_of(handle), comm_of(handle)->context);
        send = send_for(&wanted);
    }
    bool found = send || from == MPI_PROC_NULL;
    me->blocked_in = found ? NULL : "probes for a message that is never sent";
    if (found)
        report(status, send);
    return found;
}

int MPI_Probe(int from, int tag, MPI_Comm comm, MPI_Status *status)
{
    ENTER();
    while (!probe(from, tag, comm, status))
        yield();
    return MPI_SUCCESS;
}

int MPI_Iprobe(int from, int tag, MPI_Comm comm, int *found, MPI_Status *status)
{
    ENTER();
    sample();
    SET(found, probe(from, tag, comm, status));
    return MPI_SUCCESS;
}

int MPI_Get_count(const MPI_Status *status, MPI_Datatype type, int *count)
{
    ENTER();
    long size = MAX(1, size_of(type));
    world.traits |= INFORMED;
    SET(count, status->bytes % size ? MPI_UNDEFINED : status->bytes / size);
    return MPI_SUCCESS;
}
