# Pairwise alltoall: in step i a rank sends to the one i ahead, and hears from the one i behind.
# run(c, a) issues one rank's operations; docs/scripts.md lists all that c and a offer.

def run(c, a):
    me, p = c.rank, c.size
    src, dst = a.src_blocks(c), a.dst_blocks(c)
    if a.inplace:  # receives would overwrite blocks that have yet to leave
        saved = c.scratch(a.src.len)
        c.copy(saved, a.src)
        src = src.on(saved)
    c.copy(dst[me], src[me])
    for step in range(1, p):
        ahead, behind = (me + step) % p, (me - step) % p
        c.wait(c.send(ahead, src[ahead]), c.recv(behind, dst[behind]))

algorithm("alltoall", run)
