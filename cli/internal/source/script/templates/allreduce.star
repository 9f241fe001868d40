# Ring allreduce: partial sums go once around the ring, then the finished blocks do.
# run(c, a) issues one rank's operations; docs/scripts.md lists all that c and a offer.

def run(c, a):
    me, p = c.rank, c.size
    right, left = (me + 1) % p, (me - 1) % p
    c.copy(a.dst, a.src)
    blocks = a.dst.split(p)  # blocks[i] wraps around
    room = c.scratch(blocks.longest)
    for step in range(p - 1):
        own = blocks[me - step - 1]
        arriving = room.first(own.len)
        c.wait(c.send(right, blocks[me - step]), c.recv(left, arriving))
        c.reduce(own, arriving, own)
    if a.op == "avg":
        c.divide(blocks[me + 1], p)
    for step in range(p - 1):
        c.wait(c.send(right, blocks[me + 1 - step]), c.recv(left, blocks[me - step]))

algorithm("allreduce", run)
