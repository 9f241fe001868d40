# A Bruck alltoall that packs from one slot too far at distance 2.
def run(c, a):
    p, n = c.size, a.count
    slots, out, room = [c.scratch(p * n).split(p) for _ in range(3)]
    for i in range(p):
        c.copy(slots[i], a.src_blocks(c)[c.rank + i])
    d = 1
    while d < p:
        moved = [i for i in range(p) if i & d]
        for k, i in enumerate(moved):
            c.copy(out[k], slots[i + 1 if d == 2 else i])
        c.wait(c.send((c.rank + d) % p, out.range(0, len(moved))), c.recv((c.rank - d) % p, room.range(0, len(moved))))
        for k, i in enumerate(moved):
            c.copy(slots[i], room[k])
        d *= 2
    for i in range(p):
        c.copy(a.dst_blocks(c)[c.rank - i], slots[i])

algorithm("alltoall", run)
