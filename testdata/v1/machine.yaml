# Version 1, with every key.
format: collsim-machine
version: 1
name: sample
description: a machine that uses all of the format
source: made up
nodes: 6
sockets: 2
ranks_per_node: 4
placement: [0, 0, 0, 0, 1, 1, 2, 3, 4, 5, 5, 5]
reduce: 10GB/s
copy: 0.05ns
tiers:
  self: {o: 20ns, O: 40GB/s}
  socket: {L: 120ns, o: 40ns, g: 30ns, G: 8GB/s, S: 8KiB, shared: 12GB/s}
  node: {L: 320ns, o: 40ns, G: 6GB/s, S: inf, shared: 7GB/s}
  network:
    L: 1.2us
    o: 150ns
    g: 100ns
    G: 200Gb/s
    O: 10ps
    S: 16K
    from:
      256B: {L: 1.6us}
      1MiB: {G: 20GiB/s}
gpu:
  launch: 6us
  reduce: 900GB/s
  host_to_device: {latency: 4us, bandwidth: 50GB/s}
  device_to_host: {latency: 5us, bandwidth: 45GB/s}
  device_to_device: {latency: 3us, bandwidth: 1.3TB/s}
  tiers:
    network: {L: 3us, o: 1us, G: 23GB/s}
nic: {rails: 2, bandwidth: 100Gb/s, use: striped}
topology:
  kind: fat_tree
  bandwidth: 100Gb/s
  hop_latency: 90ns
  routing: hashed
  levels: 3
  down: [2, 2]
  oversubscription: [2, 1]
  nodes_per_router: 1
  routers_per_group: 2
  global_links: 1
  dimensions: [3, 2]
  links: [[node0, a], [node1, a], [node2, a], [node3, b], [node4, b], [node5, b], [a, b, 50Gb/s]]
what_if:
  slow_links: {node1/up: 2}
  slow_ranks: {3: 1.5}
  late_ranks: {2: 5us}
  skew: 1us
  noise: 5%
  seed: 7
