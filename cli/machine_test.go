package cli_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/model"
)

const machineHead = "format: collsim-machine\nversion: 1\n"

func machineFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "m.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// extremeValues has, for each key of a machine file, a value that must show in the time wherever it applies.
func extremeValues() map[string]string {
	values := map[string]string{
		"sockets": "4", "ranks_per_node": "3", "placement": "[0,1,2,3,4,5,6,7,0,1,2,3,4,5,6,7]",
		"reduce": "1MB/s", "copy": "1MB/s", "work_by_size": "{1: 900}",
		"nic.rails": "3", "nic.bandwidth": "1MB/s", "nic.use": "striped",
		"nic.crossing.latency": "1s", "nic.crossing.bandwidth": "1MB/s", "ports.gpu": "own", "ports.network": "per_nic",
		"levels.numa": "8", "cores": "64", "deal_over": "socket",
		"topology.kind": "torus", "topology.bandwidth": "1MB/s", "topology.hop_latency": "1ms",
		"topology.routing": "hashed", "topology.levels": "3",
		"topology.down": "[1]", "topology.oversubscription": "[50]",
		"topology.nodes_per_router": "3", "topology.routers_per_group": "3", "topology.global_links": "1",
		"topology.dimensions": "[32]", "topology.links": "[[node0,node1,1MB/s]]",
		"what_if.slow_links.node0": "50", "what_if.slow_ranks.1": "50", "what_if.late_ranks.1": "1s",
		"what_if.skew": "1s", "what_if.noise": "50%", "what_if.seed": "7",
		"gpu.launch": "1s", "gpu.reduce": "1MB/s",
	}
	for _, copying := range []string{"host_to_device", "device_to_host", "device_to_device"} {
		values["gpu."+copying+".latency"] = "1s"
		values["gpu."+copying+".bandwidth"] = "1MB/s"
	}
	for key, value := range map[string]string{
		"generation": "ampere", "host": "amd", "launch": "1s", "block.memory": "1MB/s", "block.link": "1MB/s",
		"switch.latency": "1s", "switch.bandwidth": "1MB/s",
	} {
		values["gpu.kernel."+key] = value
	}
	for _, protocol := range []string{"ll", "ll128", "simple"} {
		for _, key := range []string{"node.o", "node.L", "network.o", "network.L"} {
			values["gpu.kernel."+protocol+"."+key] = "1s"
		}
		values["gpu.kernel."+protocol+".node.G"] = "1MB/s"
		values["gpu.kernel."+protocol+".network.G"] = "1MB/s"
	}
	ofTier := map[string]string{"L": "1s", "o": "1s", "g": "1s", "G": "1MB/s", "O": "1MB/s", "S": "1"}
	for _, section := range []string{"tiers.", "gpu.tiers."} {
		for _, tier := range []string{"self", "socket", "node", "network"} {
			for key, value := range ofTier {
				values[section+tier+"."+key] = value
			}
			values[section+tier+".from.1KiB.L"] = "2s"
		}
		values[section+"socket.shared"] = "1MB/s"
		values[section+"node.shared"] = "1MB/s"
	}
	return values
}

// noteSet notes for each field under a value whether it is anywhere other than zero.
func noteSet(v reflect.Value, path string, set map[string]bool) {
	set[path] = set[path] || !v.IsZero()
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			noteSet(v.Elem(), path, set)
		}
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			noteSet(v.Index(i), path, set)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			noteSet(v.Field(i), path+"."+v.Type().Field(i).Name, set)
		}
	}
}

func TestEveryFieldOfAMachineHasAnExtremeValue(t *testing.T) {
	// Text and the number of nodes never change a time, and a list of nodes excludes cyclic.
	overrides := []string{"description=a", "source=b", "nodes=9", "tiers.numa.L=1s", "gpu.tiers.numa.L=1s"}
	values := extremeValues()
	for _, key := range slices.Sorted(maps.Keys(values)) {
		overrides = append(overrides, key+"="+values[key])
	}
	set := map[string]bool{}
	noteSet(reflect.ValueOf(testkit.Must(model.Default().Machine().With(overrides...))(t)), "Machine", set)
	for field, isSet := range set {
		// A level's tiers have the keys of any other.
		// The tests of package sim hold the terms of a transport, and page faults, to their formulas.
		elsewhere := strings.Contains(field, ".Transport") || strings.Contains(field, ".PageFaults") ||
			strings.Contains(field, ".Uncertainty")
		if !isSet && !elsewhere && !strings.Contains(field, "Tier.") && field != "Machine.Cyclic" {
			t.Errorf("no key of extremeValues sets %s", field)
		}
	}
}

func TestEverySettingChangesATimeOrDrawsAWord(t *testing.T) {
	t.Parallel()
	const tiers = "{self: {o: 9ns}, socket: {L: 1ns, o: 9ns, G: 9GB/s}, node: {L: 99ns, o: 20ns, G: 5GB/s}, " +
		"network: {L: 1us, o: 50ns, G: 1GB/s, from: {256: {L: 2us, o: 60ns, g: 9ns, G: 2GB/s, O: 90GB/s}}}}"
	const costs = machineHead + "reduce: 9GB/s\ncopy: 9GB/s\ntiers: " + tiers + "\n"
	var links []string
	for node := range 16 {
		links = append(links, fmt.Sprintf("[node%d, a], [node%d, b, 1MB/s]", node, node))
	}
	var machines []string
	for _, topology := range []string{
		"switch", "none", "fat_tree, down: 2", "fat_tree, down: 16", "torus, dimensions: [4, 4]",
		"dragonfly, nodes_per_router: 1, routers_per_group: 2, global_links: 4",
		"graph, links: [" + strings.Join(links, ",") + "]",
	} {
		for _, shape := range []string{"", "sockets: 2\nranks_per_node: 4\nnic: {rails: 2}\n"} {
			machines = append(machines,
				costs+shape+"topology: {kind: "+topology+", hop_latency: 1us, bandwidth: 0.1GB/s}\n")
		}
	}
	machines = append(machines, costs+"nodes: 1\nranks_per_node: 16\n", costs+"sockets: 2\nranks_per_node: 32\n",
		costs+"sockets: 2\nranks_per_node: 4\ngpu: {tiers: "+tiers+"}\n")
	for _, text := range machines {
		calls := []string{"alltoall pairwise", "allreduce ring", "allgather ring -p loopback=1", "alltoall bruck"}
		if strings.Contains(text, "gpu") {
			for _, call := range append(calls, "allreduce ring -p staged=1") {
				calls = append(calls, call+" --mem cuda")
			}
		}
		file := machineFile(t, text)
		run := func(call string, more ...string) (time, words string) {
			status, out, errs := command(t, "sim "+call+" -n 16 --size 2K --csv --per-rank --machine",
				append([]string{file}, more...)...)
			if status != 0 && more == nil {
				t.Fatalf("%s fails on\n%s%s", call, text, errs)
			}
			return out, errs
		}
		times, words := map[string]string{}, map[string]string{}
		for _, call := range calls {
			times[call], words[call] = run(call)
		}
		for key, value := range extremeValues() {
			noticed := func(call string) bool {
				time, word := run(call, "--set", key+"="+value)
				// On a machine with GPUs, a warning from one call does not excuse the others.
				return time != times[call] || word != words[call] && !strings.Contains(word, " memory")
			}
			if !slices.ContainsFunc(calls, noticed) && !alreadyHas(t, text, key, value) {
				t.Errorf("%s=%s is ignored on\n%s", key, value, text[len(costs):])
			}
		}
	}
}

func alreadyHas(t *testing.T, text, key, value string) bool {
	m := testkit.Must(model.ReadMachine(strings.NewReader(text), "m"))(t)
	return reflect.DeepEqual(m, testkit.Must(m.With(key+"="+value))(t))
}

func TestSettingsWithoutEffectAreNamed(t *testing.T) {
	const sim = "sim allreduce ring "
	for _, c := range []struct {
		line   string
		status int
		want   string
	}{
		{sim + "-n 64 --machine infiniband --set topology.bandwidth=1Gb/s", 2, "topology.bandwidth would"},
		{sim + "--machine infiniband --set topology={kind:\tswitch,down:\t4}", 2, "topology.down would have no effect"},
		{sim + "--set nic.bandwidth=1Gb/s", 2, "topology.kind is none"},
		{sim + "--machine laptop --set tiers.network.L=1us", 2, "only one node"},
		{sim + "--machine infiniband --set gpu.launch=1us", 2, "no GPUs"},
		{sim + "--machine infiniband --slow-link node9=2", 2, "link"},
		{sim + "--machine infiniband --slow-link node0/socket0/gpu-out=2", 2, "no messages share"},
		{sim + "--slow-rank 16=2", 2, "rank 16"},
		{sim + "--model loggopsim:gamma=1ns", 2, "no gamma"},
		{"cost allreduce ring --set tiers.network.L=1us", 2, "leave out --set"},
		{sim + "--machine infiniband --set tiers.network.L=9us", 0, "the job fits on one node"},
		{sim + "--machine infiniband -n 64 --set tiers.network.G=400Gb/s", 0, "nic.bandwidth"},
		{sim + "--machine h100 --mem cuda --set tiers.network.G=1Gb/s", 0, "keys under gpu"},
		{sim + "--machine h100 --set gpu.launch=1us", 0, "device memory"},
		{sim + "--model loggp:L=1us --noise 5%", 0, "take none"},
		{sim + "--set ranks_per_node=2 --ppn 4", 0, "replaces it"},
	} {
		status, _, errs := command(t, "", strings.Split(c.line, " ")...)
		if status != c.status || !strings.Contains(errs, c.want) {
			t.Errorf("%s exits with %d and says %q, want %d and %q", c.line, status, errs, c.status, c.want)
		}
	}
}

func TestAFileWarnsWithTheLineAndKeepsItsTime(t *testing.T) {
	const text = machineHead + "tiers: {network: {L: 1us, G: 1GB/s}}\ntopology:\n  kind: switch\n"
	const line = "sim allreduce ring --csv --machine"
	status, out, errs := command(t, line, machineFile(t, text+"  bandwidth: 1Gb/s\n"))
	if status != 0 || out != output(t, line, machineFile(t, text)) ||
		!strings.Contains(errs, "m.yaml:6: topology.bandwidth has no effect") {
		t.Errorf("got %d, %q and %q", status, out, errs)
	}
	for _, name := range model.PresetNames() {
		file := machineFile(t, string(testkit.Must(model.PresetFile(name))(t)))
		if _, _, errs := command(t, "sim allreduce ring -n 1 --ppn 1 --machine", file); errs != "" {
			t.Errorf("the file of %s draws %s", name, errs)
		}
	}
}

func TestFilesOfOtherProgramsAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"# racks\nSwitchName=leaf0 Nodes=n[0-3]\n":                              "Slurm's topology.conf",
		`<system version="1"><cpu numaid="0"/></system>`:                        "NCCL's topology XML",
		"<?xml version=\"1.0\"?>\n<topology version=\"2.0\">\n</topology>":      "hwloc's XML",
		"<?xml version='1.0'?>\n<platform version=\"4.1\"><zone/></platform>\n": "a SimGrid platform",
	} {
		status, _, errs := command(t, "sim bcast knomial --machine", machineFile(t, text))
		if status != 2 || !strings.Contains(errs, want) || !strings.Contains(errs, "collsim list --machine") {
			t.Errorf("%q gives %d and %s", text, status, errs)
		}
	}
}

func TestAMachinesTextCannotSteerTheTerminal(t *testing.T) {
	const bad = `"a\e[2J\r\nFAKE\u009b"`
	const tier = machineHead + "tiers: {network: {L: 1us, G: 1GB/s}}\n"
	for _, text := range []string{
		tier + "name: " + bad, tier + "description: " + bad, tier + "source: " + bad,
		tier + bad + ": 1", tier + "reduce: " + bad, tier + bad + ": 1\n" + bad + ": 2",
		tier + "what_if: {slow_links: {" + bad + ": 2}}", tier + "what_if: {slow_links: {" + bad + ": x}}",
		tier + "topology: {kind: graph, links: [[node0, " + bad + "], [node1, " + bad + "]]}",
	} {
		for _, line := range []string{
			"explain bcast knomial -n 2", "compare bcast -n 2 --size 1K", "tune bcast -n 2 --sizes 8", "list",
		} {
			_, out, errs := command(t, line, "--machine", machineFile(t, text))
			if all := out + errs; strings.ContainsAny(all, "\x1b\r\u009b") || strings.Contains(all, "\nFAKE") {
				t.Errorf("%s prints %q", line, all)
			}
		}
	}
}
