format: collsim-machine
version: 1
name: laptop
nodes: 1
ranks_per_node: 8
reduce: 10GB/s
copy: 15GB/s
tiers:
  self: {o: 20ns, O: 30GB/s}
  socket:
    L: 120ns
    o: 40ns
    g: 30ns
    G: 8GB/s
    S: 8KiB
    shared: 30GB/s
