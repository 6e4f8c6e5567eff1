/* Queues of what is on its way. */
#include "sim.h"

#include <stdlib.h>

void pipe_push(struct pipe *pipe, struct parcel *parcel)
{
    parcel->next = NULL;
    *(pipe->count++ > 0 ? &pipe->last->next : &pipe->first) = parcel;
    pipe->last = parcel;
}

struct parcel *pipe_pop(struct pipe *pipe)
{
    struct parcel *parcel = pipe->first;
    pipe->first = parcel->next;
    pipe->count--;
    return parcel;
}

void pipe_empty(struct pipe *pipe)
{
    while (pipe->count > 0)
        free(pipe_pop(pipe));
}

struct parcel *pipe_post(struct pipe *pipe, const uint8_t *bytes, size_t length, bool borrowed)
{
    struct parcel *parcel = allocate(sizeof *parcel + length);
    *parcel = (struct parcel){.borrowed = borrowed ? bytes : NULL, .length = length};
    if (!borrowed)
        memcpy(parcel->bytes, bytes, length);
    pipe_push(pipe, parcel);
    return parcel;
}
