format: collsim-machine
version: 1
name: h100
description: nodes of 8 H100 GPUs on NVSwitch, with 8 rails of 400 Gb/s InfiniBand
source: >-
  measured: nccl-tests runs in github.com/xxrjun/nccl-tests-cluster and NVIDIA/dgxc-benchmarking;
  tuner: the constants of NCCL 2.28; the rest are estimates, as each number's comment says
sockets: 2                     # a DGX H100
ranks_per_node: 8              # a DGX H100
reduce: 12GB/s                 # estimate, for one core
copy: 20GB/s                   # estimate, for one core
tiers:
  self: {o: 20ns, O: 40GB/s}                                       # estimates
  socket: {L: 220ns, o: 40ns, g: 30ns, G: 14GB/s, S: 8KiB}         # estimates
  node: {L: 470ns, o: 40ns, g: 30ns, G: 12GB/s, S: 8KiB}           # estimates
  network: {L: 1us, o: 130ns, g: 50ns, G: 48.9GB/s, S: 8KiB}       # G as nic.bandwidth; estimates
gpu:
  launch: 6us                  # estimate
  reduce: 900GB/s              # estimate: a third of the memory's rate, for two reads and a write
  host_to_device: {latency: 4us, bandwidth: 50GB/s}                # estimates, for PCIe 5
  device_to_host: {latency: 5us, bandwidth: 50GB/s}                # estimates, for PCIe 5
  device_to_device: {latency: 4us, bandwidth: 1300GB/s}            # estimates: a read and a write
  tiers:
    self: {L: 3us, o: 1.5us, G: 1300GB/s}                          # estimates
    node: {L: 3us, o: 1.5us, G: 360GB/s, S: 0}                     # G measured, by a large allgather; estimates
    network: {L: 2.5us, o: 500ns, G: 48.9GB/s, S: 8KiB}            # G as nic.bandwidth; estimates
  kernel:
    generation: hopper
    launch: 7us                # tuner: 6.6 to 8.4 us for LL and Simple
    block:
      memory: 60GB/s           # estimate
      link: 23GB/s             # gives 16 rings 340 GB/s; clusters are measured at 315 to 390
    ll:
      node: {L: 0.6us}                 # tuner; its ceiling of 141 GB/s, as a G, is slower than one node measures
      # G gives 16 rings the tuner's ceiling for two nodes, 39 GB/s
      network: {o: 1.5us, L: 3.5us, G: 4.9GB/s}   # the sum of o and L is the tuner's; o is an estimate
    ll128:
      node: {L: 1.25us}                # tuner
      network: {o: 6.5us, L: 2us}      # the sum is the tuner's; o measured: a step of a long ring takes 8 to 9 us
    simple:
      node: {o: 3us, L: 1us}           # the sum is the tuner's; o, the fence, is an estimate
      network: {o: 7us, L: 7us}        # the sum is the tuner's; o is an estimate
    switch:
      latency: 7us             # measured, by an allreduce of 2 MiB in one node
      bandwidth: 310GB/s       # measured: a large allreduce in one node reaches 480 GB/s on the bus
ports:
  gpu: own                     # NVLink
  network: per_nic
nic:
  rails: 8                     # a DGX H100
  bandwidth: 48.9GB/s          # measured, by a large allreduce with one GPU on each of 10 nodes
  crossing: {latency: 1us, bandwidth: 360GB/s}   # over NVLink to the GPU on the receiver's rail; latency estimated
topology:                      # assumed: switches of 64 ports, not oversubscribed
  kind: fat_tree
  levels: 2
  down: 32
