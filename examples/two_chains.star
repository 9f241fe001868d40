# Half the vector goes each way round the ring, in segments.

def chain(c, segments):
    sends = []
    for segment in segments:
        if c.rank > 0:
            c.wait(c.recv(c.rank - 1, segment))
        if c.rank < c.size - 1:
            sends.append(c.send(c.rank + 1, segment))
    c.wait(sends)

def run(c, a):
    halves, n = a.dst.split(2), a.params.segments
    mirror = [-i % c.size for i in range(c.size)]
    c.shift(a.root).lanes(
        lambda c: chain(c.channel(0), halves[0].split(n)),
        lambda c: chain(c.channel(1).view(mirror), halves[1].split(n)),
    )

algorithm("bcast", run, params = [param("segments", 4, min = 1, tries = [1, 3])])
