//go:build unix

package bench_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/collsim/collsim/internal/testkit"
)

// peerModel has LogGOPSim's default parameters.
const peerModel = " --model loggp:L=2500,o=1500,g=1000,G=6,O=0,S=65535"

var peerCases = [][2]string{
	{"ring", "allreduce ring -p bidir=0 -n 1024 --size 1M"},
	{"butterfly", "allreduce knomial -p radix=2 -n 65536 --size 8"},
	{"bcast", "bcast knomial -p radix=2 -n 1048576 --size 8"},
}

// BenchmarkLogGOPSim compares our whole process with the peer's simulation stage alone.
func BenchmarkLogGOPSim(b *testing.B) {
	simulator := peerBinary(b, "LOGGOPSIM")
	converter := peerBinary(b, "TXT2BIN")
	collsim := buildCollsim(b)
	all := ratios{}
	for _, c := range peerCases {
		b.Run(c[0], func(b *testing.B) {
			text, binary := filepath.Join(b.TempDir(), "s.goal"), filepath.Join(b.TempDir(), "s.bin")
			collsim(b, 1, "schedule "+c[1], "-o", text)
			measure(b, 1, converter, "-i", text, "-o", binary)
			// They take turns, since a shared machine's speed drifts.
			var peer, ours, full, one usage
			for range 4 {
				measure(b, 1, "cp", binary, text) // the peer consumes its schedule
				peer = peer.orFaster(measure(b, 1, simulator, "-f", text, "-b"))
				ours = ours.orFaster(collsim(b, 3, "sim "+c[1]+peerModel))
				full = full.orFaster(collsim(b, 3, "sim --full "+c[1]+peerModel))
				one = one.orFaster(collsim(b, 3, "sim --full --threads 1 "+c[1]+peerModel))
			}
			if !strings.Contains(peer.output, "Maximum finishing time") {
				b.Fatalf("LogGOPSim did not finish: %.500s", peer.output)
			}
			all.add(b, "our", ours, peer)
			all.add(b, "full", full, peer)
			all.add(b, "one-thread", one, peer)
		})
	}
	b.Run("geomean", all.reportGeomean)
}

// BenchmarkBaseline compares with another build of collsim, which must take the same commands.
func BenchmarkBaseline(b *testing.B) {
	baseline := peerBinary(b, "COLLSIM_BASELINE")
	collsim := buildCollsim(b)
	race := func(b *testing.B, all ratios, line string) {
		var peer, ours, full usage
		for range 3 {
			peer = peer.orFaster(measure(b, 1, baseline, strings.Fields(line)...))
			ours = ours.orFaster(collsim(b, 1, line))
			if strings.Contains(ours.output, "in the place of all") {
				full = full.orFaster(collsim(b, 1, line, "--full"))
			} else {
				full = ours
			}
		}
		all.add(b, "our", ours, peer)
		all.add(b, "full", full, peer)
	}
	machines := ratios{}
	for _, c := range [][2]string{
		{"ring-h100", "sim allreduce ring --machine h100 --mem cuda -n 1024 --size 256M"},
		{"alltoall-h100", "sim alltoall pairwise -n 1024 --size 64K --machine h100"},
		{"alltoall-ethernet", "sim alltoall pairwise -n 1024 --size 64K --machine ethernet"},
	} {
		b.Run(c[0], func(b *testing.B) { race(b, machines, c[1]) })
	}
	b.Run("geomean", machines.reportGeomean)
	b.Run("verify", func(b *testing.B) { race(b, ratios{}, "verify allreduce ring -p bidir=0 -n 2048 --count 100000") })
}

// BenchmarkSimGrid runs a ring allreduce with contention, on 32 leaves of 32 nodes.
func BenchmarkSimGrid(b *testing.B) {
	testkit.NeedProgram(b, "smpirun", "install libsimgrid-dev")
	collsim := buildCollsim(b)
	dir := b.TempDir()
	hosts := ""
	for i := range 1024 {
		hosts += fmt.Sprintf("n%d\n", i)
	}
	if err := os.WriteFile(filepath.Join(dir, "hosts"), []byte(hosts), 0o600); err != nil {
		b.Fatal(err)
	}
	measure(b, 1, "smpicc", "-O2", "testdata/ring.c", "-o", filepath.Join(dir, "ring"))
	for _, variant := range [][]string{{"messages"}, {"allreduce", "on real buffers"}} {
		b.Run(variant[0], func(b *testing.B) {
			peer := measure(b, 1, "smpirun", append([]string{
				"-np", "1024", "-platform", "testdata/fat_tree.xml", "-hostfile", filepath.Join(dir, "hosts"),
				"--cfg=smpi/simulate-computation:no", "--cfg=smpi/privatization:no", "--cfg=smpi/allreduce:lr",
				"--cfg=contexts/stack-size:256", // in KiB; the default reserves 8 GiB in all
				filepath.Join(dir, "ring"),
			}, variant[1:]...)...)
			line := "sim " + peerCases[0][1] + " --machine testdata/fat_tree.yaml"
			ratios{}.add(b, "our", collsim(b, 5, line), peer)
			ratios{}.add(b, "full", collsim(b, 5, line, "--full"), peer)
		})
	}
}

// BenchmarkCommands gives the time and memory of jobs that have no peer. Pairs of
// them show how the cost of a message grows.
func BenchmarkCommands(b *testing.B) {
	collsim := buildCollsim(b)
	const tree = " --machine testdata/fat_tree.yaml --set topology.oversubscription=4"
	for _, c := range []struct {
		name, line string
		runs       int
	}{
		{"list", "list", 20},
		{"small-sim", "sim allreduce ring", 20},
		{"compare", "compare allreduce -n 512 --sizes 8:64M --plot " + filepath.Join(b.TempDir(), "allreduce.png"), 2},
		{"verify", "verify", 1},
		{"verify-ring-2048", "verify allreduce ring -p bidir=0 -n 2048 --count 100000", 2},
		{"verify-ring-2048-huge", "verify allreduce ring -p bidir=0 -n 2048 --count 5000000000", 2},
		{"nccl-16384", "sim allreduce nccl_ring --machine h100 --mem cuda -n 16384 --size 1G", 2},
		{"nccl-128", "sim --full allreduce nccl_default --machine h100 --mem cuda -n 128 --size 1G", 2},
		{"ring-410", "sim --full allreduce ring -p bidir=0 -n 410 --size 1M" + peerModel, 5},
		{"ring-4096", "sim --full allreduce ring -p bidir=0 -n 4096 --size 1M" + peerModel, 2},
		{"ring-4096-bidir", "sim --full allreduce ring -n 4096 --size 1M" + peerModel, 1},
		{"bcast-1.6M", "sim bcast knomial -p radix=2 -n 1677722 --size 8" + peerModel, 3},
		{"bcast-16M", "sim bcast knomial -p radix=2 -n 16M --size 8" + peerModel, 2},
		{"sends-1", "sim alltoall pairwise -p posts=1 -n 1000 --size 8" + peerModel, 7},
		{"sends-1000", "sim alltoall pairwise -p posts=1000 -n 1000 --size 8" + peerModel, 7},
		{"ring-uniform", "sim --full " + peerCases[0][1] + " --model loggp:L=1us,o=150ns,g=100ns,G=100Gb/s", 7},
		{"ring-unshared-machine", "sim --full " + peerCases[0][1] +
			" --machine testdata/fat_tree.yaml --set topology.kind=switch", 7},
		{"alltoall-tree", "sim alltoall pairwise -n 1024 --size 64K" + tree, 2},
	} {
		b.Run(c.name, func(b *testing.B) {
			var result struct {
				Messages float64
				Folded   int `json:"folded_ranks"`
			}
			u := collsim(b, c.runs, c.line, "--json")
			u.report(b, "our")
			if json.Unmarshal([]byte(u.output), &result) == nil && result.Messages > 1e5 && result.Folded == 0 {
				b.ReportMetric(float64(u.wall)/result.Messages, "ns/message")
			}
		})
	}
}
