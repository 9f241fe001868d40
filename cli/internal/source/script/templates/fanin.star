# Fan-in on a binary tree: a rank signals its parent once it has heard from its children.
# run(c, a) issues one rank's operations; docs/scripts.md lists all that c and a offer.

def run(c, a):
    c = c.shift(a.root)  # from here on the root is rank 0
    c.wait([c.recv(child) for child in (2 * c.rank + 1, 2 * c.rank + 2) if child < c.size])
    if c.rank > 0:
        c.wait(c.send((c.rank - 1) // 2))

algorithm("fanin", run)
