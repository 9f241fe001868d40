# Linear exclusive scan: the running sum passes from each rank to the next.
# run(c, a) issues one rank's operations; docs/scripts.md lists all that c and a offer.

def run(c, a):
    total = a.src
    if c.rank > 0:
        before, total = c.scratch(a.count), c.scratch(a.count)
        c.wait(c.recv(c.rank - 1, before))
        c.reduce(total, before, a.src)
        c.copy(a.dst, before)
        if a.op == "avg":
            c.divide(a.dst, c.rank)
    if c.rank + 1 < c.size:
        c.wait(c.send(c.rank + 1, total))

algorithm("exscan", run)
