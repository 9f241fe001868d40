format: collsim-machine
version: 1
name: h100
description: nodes of 8 H100 GPUs on NVSwitch, with 8 rails of 400 Gb/s InfiniBand
source: >-
  GPU-to-GPU rates from nccl-tests runs in github.com/xxrjun/nccl-tests-cluster;
  the rest are estimates
sockets: 2
ranks_per_node: 8
reduce: 12GB/s
copy: 20GB/s
tiers:
  self: {o: 20ns, O: 40GB/s}
  socket: {L: 220ns, o: 40ns, g: 30ns, G: 14GB/s, S: 8KiB}
  node: {L: 470ns, o: 40ns, g: 30ns, G: 12GB/s, S: 8KiB}
  network: {L: 1us, o: 130ns, g: 50ns, G: 48.9GB/s, S: 8KiB}
gpu:
  launch: 6us
  reduce: 900GB/s              # a third of the memory's rate: two reads and a write
  host_to_device: {latency: 4us, bandwidth: 50GB/s}
  device_to_host: {latency: 5us, bandwidth: 50GB/s}
  device_to_device: {latency: 4us, bandwidth: 1300GB/s}
  tiers:
    self: {L: 3us, o: 1.5us, G: 1300GB/s}
    node: {L: 3us, o: 1.5us, G: 360GB/s, S: 0}            # bus bandwidth of a large allgather
    network: {L: 2.5us, o: 500ns, G: 48.9GB/s, S: 8KiB}   # bus bandwidth across 10 nodes
ports:
  gpu: own                     # NVLink
  network: per_nic
nic:
  rails: 8
  bandwidth: 48.9GB/s
  crossing: {latency: 1us, bandwidth: 360GB/s}   # over NVLink to the GPU on the receiver's rail
topology:
  kind: fat_tree
  levels: 2
  down: 32
