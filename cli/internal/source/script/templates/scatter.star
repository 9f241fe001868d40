# Linear scatter: the root sends each block straight to its rank.
# run(c, a) issues one rank's operations; docs/scripts.md lists all that c and a offer.

def run(c, a):
    if c.rank != a.root:
        c.wait(c.recv(a.root, a.dst))
        return
    blocks = a.src_blocks(c)
    c.copy(a.dst, blocks[c.rank])
    c.wait([c.send(peer, blocks[peer]) for peer in range(c.size) if peer != c.rank])

algorithm("scatter", run)
