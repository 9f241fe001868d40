# Ring reduce-scatter: a partial sum goes around the ring, and each rank adds its share.
# run(c, a) issues one rank's operations; docs/scripts.md lists all that c and a offer.

def run(c, a):
    me, p = c.rank, c.size
    right, left = (me + 1) % p, (me - 1) % p
    blocks = a.src_blocks(c)  # blocks[i] wraps around
    rooms = [c.scratch(blocks.longest), c.scratch(blocks.longest)]
    total = blocks[me - 1]
    for step in range(p - 1):
        own = blocks[me - step - 2]
        arriving = rooms[step % 2].first(own.len)
        c.wait(c.send(right, total), c.recv(left, arriving))
        c.reduce(arriving, arriving, own)
        total = arriving
    c.copy(a.dst, total)
    if a.op == "avg":
        c.divide(a.dst, p)

algorithm("reduce_scatter", run)
