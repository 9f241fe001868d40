# Binomial broadcast: in each round, every rank that has the data passes it on.
# run(c, a) issues one rank's operations; docs/scripts.md lists all that c and a offer.

def run(c, a):
    c = c.shift(a.root)  # from here on the root is rank 0
    have = 1  # the ranks below this have the data
    while have < c.size:
        if c.rank < have and c.rank + have < c.size:
            c.wait(c.send(c.rank + have, a.dst))
        elif have <= c.rank and c.rank < 2 * have:
            c.wait(c.recv(c.rank - have, a.dst))
        have *= 2

algorithm("bcast", run)
