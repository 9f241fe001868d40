/* A request or a reply is a number of 64-bit words, and then those words. */
#include "wire.h"

#include <errno.h>
#include <poll.h>

static Numbers request, reply;
static long words_read;

void *with_room(void *items, long len, long *room, size_t size)
{
    if (len < *room)
        return items;
    *room = MAX(3, 2 * *room);
    items = realloc(items, *room * size);
    if (!items)
        abort();
    return items;
}

bool overlap(Span a, Span b)
{
    return a.buffer == b.buffer && MAX(a.offset, b.offset) < MIN(a.offset + a.length, b.offset + b.length);
}

static bool transfer(int fd, void *words, long count)
{
    char *at = words;
    for (long left = count * sizeof(long); left > 0;) {
        long done = fd == REQUEST_FD ? read(fd, at, left) : write(fd, at, left);
        if (done < 0 && errno == EINTR)
            continue;
        if (done <= 0)
            return false;
        at += done;
        left -= done;
    }
    return true;
}

bool read_request(void)
{
    if (!transfer(REQUEST_FD, &request.len, 1))
        return false;
    request.at = realloc(request.at, (request.len + 1) * sizeof(long));
    words_read = 0;
    return transfer(REQUEST_FD, request.at, request.len);
}

long next_word(void) { return request.at[words_read++]; }

void put_word(long word) { APPEND(reply, word); }

static void put_site(Site site)
{
    put_word(site.inner);
    put_word(site.outer);
}

void begin_reply(enum outcome outcome, long traits, long work, long rank, Site site, Site other, const char *text)
{
    /* This room is not from malloc, since a signal handler may have interrupted that. */
    static long room[1024];
    reply = (Numbers){room, 1, 1024};
    if (outcome == RECORDED)
        reply.at = malloc(sizeof room);
    put_word(outcome);
    put_word(traits);
    put_word(work);
    put_word(rank);
    put_site(site);
    put_site(other);
    put_word(strlen(text));
    while (*text)
        put_word((unsigned char)*text++);
}

void put_steps(const Steps *steps)
{
    put_word(steps->len);
    EACH(step, *steps) {
        put_word(step->kind);
        put_site(step->site);
        put_word(step->peer);
        put_word(step->context);
        put_word(step->tag);
        put_word(step->spans.len);
        EACH(span, step->spans) {
            put_word(span->buffer);
            put_word(span->offset);
            put_word(span->length);
        }
        put_word(step->after.len);
        EACH(event, step->after)
            put_word(*event);
    }
}

void send_reply(void)
{
    reply.at[0] = reply.len - 1;
    transfer(REPLY_FD, reply.at, reply.len);
}

bool collsim_has_left(void)
{
    struct pollfd requests = {.fd = REQUEST_FD};
    return poll(&requests, 1, 0) > 0;
}

/* A copy may not overlap itself. So a memmove is cut into pieces, which costs no more than the real one. If there
 * would be many, it has to go through a temporary. */
bool is_moved_in_pieces(long shift, long length) { return labs(shift) < length && labs(shift) >= (length + 63) / 64; }

/* Finds piece i, in an order that overwrites nothing before it is read. */
bool piece_of_move(long shift, long length, long i, long *offset, long *piece_length)
{
    long done = i * labs(shift);
    *piece_length = MIN(labs(shift), length - done);
    *offset = shift < 0 ? done : length - done - *piece_length;
    return done < length;
}
