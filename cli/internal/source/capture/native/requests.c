/* The ways to wait for a request. */
#include "recorder.h"

static Request *request_of(const MPI_Request *handle)
{
    locate(handle, sizeof *handle, READ);
    if (*handle == MPI_REQUEST_NULL)
        return NULL;
    if (*handle < 0 || *handle > me->requests.len)
        stop(CRASHED, "passes a request that no call has started");
    Request *request = me->requests.at[*handle - 1];
    if (request && request->waited)
        stop_with(request->site, CRASHED, "passes a copy of a request that is complete already");
    return request;
}

static void finish(MPI_Request *handle, MPI_Status *status)
{
    complete(request_of(handle), status);
    SET(handle, MPI_REQUEST_NULL);
}

int MPI_Wait(MPI_Request *handle, MPI_Status *status)
{
    ENTER();
    finish(handle, status);
    return MPI_SUCCESS;
}

int MPI_Waitall(int count, MPI_Request *handles, MPI_Status *statuses)
{
    ENTER();
    for (int i = 0; i < count; i++)
        finish(&handles[i], statuses ? &statuses[i] : NULL);
    return MPI_SUCCESS;
}

enum { NONE_READY = -1 };

/* Draws one of the requests that are ready. It returns MPI_UNDEFINED if none is active. */
static int choose(int count, MPI_Request *handles)
{
    sample();
    int chosen = MPI_UNDEFINED, ready = 0;
    for (int i = 0; i < count; i++) {
        Request *request = request_of(&handles[i]);
        if (handles[i] == MPI_REQUEST_NULL)
            continue;
        if (request && !is_ready(request))
            chosen = ready ? chosen : NONE_READY;
        else if (draw() % ++ready == 0)
            chosen = i;
    }
    spend(count);
    return chosen;
}

static int wait_any(int count, MPI_Request *handles, MPI_Status *status)
{
    int chosen;
    do
        chosen = choose(count, handles);
    while (chosen == NONE_READY);
    if (chosen != MPI_UNDEFINED)
        finish(&handles[chosen], status);
    return chosen;
}

int MPI_Waitany(int count, MPI_Request *handles, int *index, MPI_Status *status)
{
    ENTER();
    SET(index, wait_any(count, handles, status));
    return MPI_SUCCESS;
}

int MPI_Waitsome(int count, MPI_Request *handles, int *done, int *indices, MPI_Status *statuses)
{
    ENTER();
    int found = 0;
    for (int i = wait_any(count, handles, statuses); i >= 0;) {
        SET(&indices[found], i);
        found++;
        i = draw() % 2 ? choose(count, handles) : NONE_READY;
        if (i >= 0)
            finish(&handles[i], statuses ? &statuses[found] : NULL);
    }
    SET(done, found ? found : MPI_UNDEFINED);
    return MPI_SUCCESS;
}

/* A test may fail although its message is there. */
static bool is_late(void)
{
    bool late = draw() % 3 == 0;
    world.progress |= late;
    return late;
}

static bool test_any(int count, MPI_Request *handles, int *index, MPI_Status *status)
{
    int chosen = choose(count, handles);
    if (chosen >= 0 && is_late())
        chosen = NONE_READY;
    if (chosen >= 0)
        finish(&handles[chosen], status);
    if (index)
        SET(index, chosen >= 0 ? chosen : MPI_UNDEFINED);
    return chosen != NONE_READY;
}

int MPI_Test(MPI_Request *handle, int *done, MPI_Status *status)
{
    ENTER();
    SET(done, test_any(1, handle, NULL, status));
    return MPI_SUCCESS;
}

int MPI_Testany(int count, MPI_Request *handles, int *index, int *done, MPI_Status *status)
{
    ENTER();
    SET(done, test_any(count, handles, index, status));
    return MPI_SUCCESS;
}

int MPI_Testall(int count, MPI_Request *handles, int *done, MPI_Status *statuses)
{
    ENTER();
    sample();
    bool all = true, any = false;
    for (int i = 0; i < count; i++) {
        Request *request = request_of(&handles[i]);
        all = all && (!request || is_ready(request));
        any = any || request;
    }
    all = all && !(any && is_late());
    for (int i = 0; i < count && all; i++)
        finish(&handles[i], statuses ? &statuses[i] : NULL);
    SET(done, all);
    return MPI_SUCCESS;
}

/* The request stays open, so the verifier reports that it is never waited for. */
int MPI_Request_free(MPI_Request *handle)
{
    ENTER();
    request_of(handle);
    SET(handle, MPI_REQUEST_NULL);
    return MPI_SUCCESS;
}
