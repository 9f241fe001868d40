# Linear gather: every rank sends its block straight to the root.
# run(c, a) issues one rank's operations; docs/scripts.md lists all that c and a offer.

def run(c, a):
    if c.rank != a.root:
        c.wait(c.send(a.root, a.src))
        return
    blocks = a.dst_blocks(c)
    c.copy(blocks[c.rank], a.src)
    c.wait([c.recv(peer, blocks[peer]) for peer in range(c.size) if peer != c.rank])

algorithm("gather", run)
