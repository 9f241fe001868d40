# Fan-out on a binary tree: a rank signals its children once it has heard from its parent.
# run(c, a) issues one rank's operations; docs/scripts.md lists all that c and a offer.

def run(c, a):
    c = c.shift(a.root)  # from here on the root is rank 0
    if c.rank > 0:
        c.wait(c.recv((c.rank - 1) // 2))
    c.wait([c.send(child) for child in (2 * c.rank + 1, 2 * c.rank + 2) if child < c.size])

algorithm("fanout", run)
