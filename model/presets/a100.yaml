format: collsim-machine
version: 1
name: a100
description: nodes of 8 A100 GPUs on NVSwitch, with 8 rails of 200 Gb/s InfiniBand
source: >-
  measured: nccl-tests runs on ALCF's Sophia in github.com/argonne-lcf/alcf-nccl-tests;
  tuner: the constants of NCCL 2.28; the rest are estimates, as each number's comment says
sockets: 2                     # a DGX A100
ranks_per_node: 8              # a DGX A100
reduce: 10GB/s                 # estimate, for one core
copy: 16GB/s                   # estimate, for one core
tiers:
  self: {o: 20ns, O: 30GB/s}                                       # estimates
  socket: {L: 250ns, o: 40ns, g: 30ns, G: 12GB/s, S: 8KiB}         # estimates
  node: {L: 550ns, o: 40ns, g: 30ns, G: 10GB/s, S: 8KiB}           # estimates
  network: {L: 1.1us, o: 130ns, g: 50ns, G: 22GB/s, S: 8KiB}       # G as nic.bandwidth; estimates
gpu:
  launch: 6us                  # estimate
  reduce: 450GB/s              # estimate: a third of the memory's rate, for two reads and a write
  host_to_device: {latency: 4us, bandwidth: 25GB/s}                # estimates, for PCIe 4
  device_to_host: {latency: 5us, bandwidth: 25GB/s}                # estimates, for PCIe 4
  device_to_device: {latency: 4us, bandwidth: 680GB/s}             # estimates: a read and a write
  tiers:
    self: {L: 3us, o: 1.5us, G: 680GB/s}                           # estimates
    node: {L: 3us, o: 1.5us, G: 240GB/s, S: 0}                     # estimates; G is 80% of NVLink's 300, as on h100
    network: {L: 2.5us, o: 500ns, G: 22GB/s, S: 8KiB}              # G as nic.bandwidth; estimates
  kernel:                      # its switch cannot sum
    generation: ampere
    host: amd                  # a DGX A100
    launch: 7us                # tuner: 6.6 to 8.4 us for LL and Simple
    block:
      memory: 40GB/s           # estimate: that of h100, scaled as NVLink is
      link: 15GB/s             # estimate: likewise
    ll:
      node: {L: 0.6us}                 # tuner
      # G gives 16 rings the tuner's ceiling for two nodes, 22.5 GB/s
      network: {o: 1.5us, L: 7us, G: 2.8GB/s}     # o as on h100; L measured, by a small allreduce on two nodes
    ll128:
      node: {L: 1.25us}                # tuner
      network: {o: 4us, L: 7us}        # o measured, by an allgather of 256 KiB on two nodes; L as for LL
    simple:
      node: {o: 3us, L: 1us}           # as on h100
      network: {o: 7us, L: 7us}        # as on h100
ports:
  gpu: own                     # NVLink
  network: per_nic
nic:
  rails: 8                     # a DGX A100
  bandwidth: 22GB/s            # measured: an eighth of a large allgather's bus bandwidth on two nodes
  crossing: {latency: 1us, bandwidth: 240GB/s}   # over NVLink to the GPU on the receiver's rail; latency estimated
topology:                      # assumed: switches of 40 ports, not oversubscribed
  kind: fat_tree
  levels: 2
  down: 20
