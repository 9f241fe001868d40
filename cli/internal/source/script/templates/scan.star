# Linear scan: the running sum passes from each rank to the next.
# run(c, a) issues one rank's operations; docs/scripts.md lists all that c and a offer.

def run(c, a):
    if c.rank == 0:
        c.copy(a.dst, a.src)
    else:
        before = c.scratch(a.count)
        c.wait(c.recv(c.rank - 1, before))
        c.reduce(a.dst, before, a.src)
    if c.rank + 1 < c.size:
        c.wait(c.send(c.rank + 1, a.dst))
    if a.op == "avg":
        c.divide(a.dst, c.rank + 1)

algorithm("scan", run)
