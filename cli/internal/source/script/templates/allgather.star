# Ring allgather: each block goes once around the ring.
# run(c, a) issues one rank's operations; docs/scripts.md lists all that c and a offer.

def run(c, a):
    me, p = c.rank, c.size
    right, left = (me + 1) % p, (me - 1) % p
    blocks = a.dst_blocks(c)  # blocks[i] wraps around
    c.copy(blocks[me], a.src)
    for step in range(p - 1):
        c.wait(c.send(right, blocks[me - step]), c.recv(left, blocks[me - step - 1]))

algorithm("allgather", run)
