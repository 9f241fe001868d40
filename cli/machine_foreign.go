package cli

import (
	"bytes"
	"fmt"
	"regexp"
)

// foreignFiles are other programs' descriptions of a cluster, with the keys that say the same in a machine file.
var foreignFiles = []struct{ pattern, what, keys string }{
	{`(?im)^\s*(SwitchName|BlockName)\s*=`, "Slurm's topology.conf", switchKeys},
	{`(?m)^- +topology:`, "Slurm's topology.yaml", switchKeys},
	{`(?im)^\s*NodeName\s*=`, "Slurm's configuration", "nodes, sockets and ranks_per_node"},
	{`<system[\s>]`, "NCCL's topology XML", gpuKeys},
	{`<graphs[\s>]`, "NCCL's graph XML", gpuKeys},
	{`GPU0\s+(GPU1|NIC0|CPU Affinity)`, "the output of nvidia-smi topo", gpuKeys},
	{`<topology[\s>]`, "hwloc's XML", "sockets, ranks_per_node and nic.rails"},
	{`<platform[\s>]`, "a SimGrid platform", "nodes, tiers.network and topology"},
	{`^\s*<`, "XML", "nodes, tiers and topology"},
}

const (
	switchKeys = "nodes and topology (a fat_tree, or a graph with a link for each cable)"
	gpuKeys    = "ranks_per_node (the GPUs of a node), nic and gpu.tiers"
)

// foreignMachine says what another program's file is and what to do with it, or is nil for any other.
func foreignMachine(name string, head []byte) error {
	if bytes.Contains(head, []byte("collsim-machine")) {
		return nil
	}
	for _, f := range foreignFiles {
		if !regexp.MustCompile(f.pattern).Match(head) {
			continue
		}
		preset := "infiniband"
		if f.keys == gpuKeys {
			preset = "h100"
		}
		return fmt.Errorf("%s is %s, which collsim does not read. Write a machine file with\n"+
			"  collsim list --machine %s -o mine.yaml\nand fill in its %s from this file; "+
			"collsim fit takes the costs from benchmark logs", name, f.what, preset, f.keys)
	}
	return nil
}
