# Dissemination barrier: in each round a rank signals one that is twice as far ahead.
# run(c, a) issues one rank's operations; docs/scripts.md lists all that c and a offer.

def run(c, a):
    distance = 1
    while distance < c.size:
        c.wait(c.send((c.rank + distance) % c.size), c.recv((c.rank - distance) % c.size))
        distance *= 2

algorithm("barrier", run)
