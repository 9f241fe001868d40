format: collsim-machine
version: 1
name: ethernet
sockets: 2
ranks_per_node: 16
reduce: 8GB/s
copy: 12GB/s
tiers:
  self: {o: 20ns, O: 24GB/s}
  socket: {L: 170ns, o: 40ns, g: 30ns, G: 8GB/s, S: 4KiB, shared: 40GB/s}
  node: {L: 370ns, o: 40ns, g: 30ns, G: 6GB/s, S: 4KiB, shared: 20GB/s}
  network:
    L: 12us
    o: 3us
    g: 1us
    G: 9.21Gb/s
    O: 5GB/s
    S: 64KiB
topology:
  kind: fat_tree
  levels: 2
  down: 16
  oversubscription: 4
  routing: hashed
