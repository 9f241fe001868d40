# Two rings in opposite directions, one of them in two fragments, and a remainder that goes to rank 0 and back.

def ring(c, data):
    blocks = data.split(c.size)
    room = c.scratch(blocks.longest)
    me, right, left = c.rank, (c.rank + 1) % c.size, (c.rank - 1) % c.size
    for step in range(c.size - 1):
        own = blocks[me - step - 1]
        c.wait(c.send(right, blocks[me - step]), c.recv(left, room.first(own.len)))
        c.reduce(own, room.first(own.len), own)
    for step in range(c.size - 1):
        c.wait(c.send(right, blocks[me + 1 - step]), c.recv(left, blocks[me - step]))

def star(c, data):
    if c.rank > 0:
        c.wait(c.send(0, data))
        c.wait(c.recv(0, data))
        return
    room = c.scratch(data.len)
    for peer in range(1, c.size):
        c.wait(c.recv(peer, room))
        c.reduce(data, data, room)
    c.wait([c.send(peer, data) for peer in range(1, c.size)])

def run(c, a):
    c.copy(a.dst, a.src)
    even = a.count // 3 * 3
    thirds = a.dst.first(even).split(3)
    mirror = [-i % c.size for i in range(c.size)]
    lanes = [
        lambda c: [ring(c.channel(0), thirds[i]) for i in range(2)],
        lambda c: ring(c.channel(1).view(mirror), thirds[2]),
    ]
    if even < a.count:
        lanes.append(lambda c: star(c.channel(2), a.dst.slice(even, a.count)))
    c.lanes(*lanes)
    if a.op == "avg":
        c.divide(a.dst, c.size)

algorithm("allreduce", run)
