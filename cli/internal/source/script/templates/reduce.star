# Binomial reduce: in each round, half of the remaining ranks hand over their sums.
# run(c, a) issues one rank's operations; docs/scripts.md lists all that c and a offer.

def run(c, a):
    c = c.shift(a.root)  # from here on the root is rank 0
    total, distance = a.src, 1
    while distance < c.size:
        if c.rank & distance:
            c.wait(c.send(c.rank - distance, total))
            return
        if c.rank + distance < c.size:
            arriving = c.scratch(a.count)
            c.wait(c.recv(c.rank + distance, arriving))
            c.reduce(arriving, total, arriving)
            total = arriving
        distance *= 2
    c.copy(a.dst, total)
    if a.op == "avg":
        c.divide(a.dst, c.size)

algorithm("reduce", run)
