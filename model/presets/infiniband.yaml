format: collsim-machine
version: 1
name: infiniband
description: 16 nodes of 2 x 16 cores on one 100 Gb/s InfiniBand switch
source: >-
  network latency and rates from OSU runs in github.com/stackhpc/hpc-tests (alaska);
  latencies within a node from github.com/mzampar/High_Performance_Computing_2023 (ORFEO);
  the rest are estimates
nodes: 16
sockets: 2
ranks_per_node: 32
reduce: 10GB/s                 # estimate
copy: 20GB/s                   # estimate
tiers:
  self: {o: 20ns, O: 40GB/s}   # estimate
  socket:                      # 0.20 us, and 15 GB/s for large messages
    L: 120ns
    o: 40ns
    g: 30ns
    G: 4.5GB/s
    S: 8KiB
    shared: 60GB/s             # estimate
    from:
      16KiB: {L: 1.5us, G: 15GB/s}
  node:                        # 0.40 us
    L: 320ns
    o: 40ns
    g: 30ns
    G: 2.5GB/s
    S: 8KiB
    shared: 40GB/s             # estimate
    from:
      16KiB: {L: 3us, G: 15GB/s}
  network:                     # 1.02 us, 7.5 million messages a second, 12.17 GB/s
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
