format: collsim-machine
version: 1
name: h100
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
  reduce: 900GB/s
  host_to_device: {latency: 4us, bandwidth: 50GB/s}
  device_to_host: {latency: 5us, bandwidth: 50GB/s}
  device_to_device: {latency: 4us, bandwidth: 1300GB/s}
  tiers:
    self: {L: 3us, o: 1.5us, G: 1300GB/s}
    node: {L: 3us, o: 1.5us, G: 360GB/s, S: 0}
    network: {L: 2.5us, o: 500ns, G: 48.9GB/s, S: 8KiB}
nic:
  rails: 8
  bandwidth: 48.9GB/s
topology:
  kind: fat_tree
  levels: 2
  down: 32
