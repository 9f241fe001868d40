format: collsim-machine
version: 1
name: mi250x
ranks_per_node: 8
reduce: 10GB/s
copy: 18GB/s
tiers:
  self: {o: 20ns, O: 36GB/s}
  socket: {L: 250ns, o: 50ns, g: 30ns, G: 12GB/s, S: 8KiB}
  network: {L: 1.6us, o: 200ns, g: 100ns, G: 23GB/s, S: 16KiB}
gpu:
  launch: 8us
  reduce: 430GB/s
  host_to_device: {latency: 800ns, bandwidth: 25GB/s}
  device_to_host: {latency: 1.5us, bandwidth: 25GB/s}
  device_to_device: {latency: 5us, bandwidth: 650GB/s}
  tiers:
    self: {L: 3us, o: 1.5us, G: 650GB/s}
    node: {L: 3us, o: 1.5us, G: 45GB/s, S: 8KiB}
    network: {L: 3us, o: 1us, G: 23GB/s, S: 16KiB}
nic:
  rails: 4
  bandwidth: 23GB/s
topology:
  kind: dragonfly
  nodes_per_router: 16
  routers_per_group: 8
  global_links: 8
