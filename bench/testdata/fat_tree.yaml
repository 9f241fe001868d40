format: collsim-machine
version: 1
name: fat tree
description: the network of fat_tree.xml
tiers:
  network: {L: 1us, o: 150ns, g: 100ns, G: 100Gb/s}
topology: {kind: fat_tree, levels: 2, down: 32}
