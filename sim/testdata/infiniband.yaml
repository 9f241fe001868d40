format: collsim-machine
version: 1
name: infiniband
nodes: 16
sockets: 2
ranks_per_node: 32
reduce: 10GB/s
copy: 20GB/s
tiers:
  self: {o: 20ns, O: 40GB/s}
  socket:
    L: 120ns
    o: 40ns
    g: 30ns
    G: 4.5GB/s
    S: 8KiB
    shared: 60GB/s
    from:
      16KiB: {L: 1.5us, G: 15GB/s}
  node:
    L: 320ns
    o: 40ns
    g: 30ns
    G: 2.5GB/s
    S: 8KiB
    shared: 40GB/s
    from:
      16KiB: {L: 3us, G: 15GB/s}
  network:
    L: 760ns
    o: 130ns
    g: 100ns
    G: 12.17GB/s
    S: 8KiB
    from:
      256B: {L: 1.6us}
nic:
  bandwidth: 12.17GB/s
topology:
  kind: switch
