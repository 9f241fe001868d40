package algos_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
)

var (
	dgxA100 = coll.Hardware{GPU: coll.Ampere, Link: 240, NICs: 8, NIC: 24, AMD: true}
	dgxH100 = coll.Hardware{}.OrDefault()
)

// onNodes returns a call of float32 on full nodes. Its bytes are those of the whole vector.
func onNodes(kind coll.Collective, nodes, gpus, bytes int) coll.Call {
	call := coll.Call{Collective: kind, Ranks: nodes * gpus, Count: bytes / 4, Hardware: dgxH100}
	call.Nodes = coll.BlockNodes(call.Ranks, gpus)
	if kind.HasBlocks() {
		call.Count /= call.Ranks
	}
	return call
}

func bindNCCL(t *testing.T, name string, call coll.Call, settings coll.Settings) (*coll.Program, error) {
	return coll.Bind(testkit.Must(registry.Find(call.Collective, name))(t), call, settings)
}

// The estimates are worked by hand from NCCL's constants.
func TestNCCLChoices(t *testing.T) {
	older, averaged := onNodes(coll.Allreduce, 1, 8, 1<<30), onNodes(coll.Allreduce, 1, 8, 1<<30)
	older.Hardware = dgxA100
	averaged.Op = coll.Avg
	for _, c := range []struct {
		call           coll.Call
		name, estimate string
	}{
		{onNodes(coll.Allreduce, 1, 8, 8), "nccl_ring:proto=ll", "15.0"},           // 6.6 + 14·0.6
		{onNodes(coll.Allreduce, 1, 8, 1<<30), "nccl_nvls:proto=simple", "3972.6"}, // 25 + 2^30/272000
		{onNodes(coll.Allreduce, 4, 8, 8), "nccl_tree:proto=ll", "35.2"},           // 6.8 + 2·(7·0.6 + 2·5)
		{onNodes(coll.Allreduce, 16, 8, 1<<30), "nccl_nvls_tree:proto=simple", "6045.8"},
		{onNodes(coll.Allreduce, 10, 8, 1<<32), "nccl_ring:proto=simple", "23121.0"},
		{onNodes(coll.Allgather, 32, 1, 1<<10), "nccl_pat:proto=simple", "117.6"}, // 8 + 4·5 + 2.8·32
		{onNodes(coll.Bcast, 2, 8, 8), "nccl_ring:proto=ll", "49.8"},              // 6.6 + 16·2.7
		{older, "nccl_ring:proto=simple", "7885.4"},                               // 56 + 2^30·14/8/240000
		{averaged, "nccl_ring:proto=simple", "5275.6"},
	} {
		p := testkit.Must(bindNCCL(t, "nccl_default", c.call, nil))(t)
		if name, reason := p.Parts()[0].Choice(); name != c.name || !strings.Contains(reason, "estimates "+c.estimate) {
			t.Errorf("%v: got %s because %s, want %s at %s µs", p, name, reason, c.name, c.estimate)
		}
	}
}

func TestNCCLRefusesWithTheReason(t *testing.T) {
	older := onNodes(coll.Allreduce, 1, 8, 64)
	older.Hardware = dgxA100
	for _, c := range []struct {
		name   string
		call   coll.Call
		reason string
	}{
		{"nccl_nvls", older, "needs a switch"},
		{"nccl_nvls", onNodes(coll.Allreduce, 2, 8, 64), "across nodes"},
		{"nccl_nvls_tree", onNodes(coll.Allreduce, 1, 8, 64), "needs several nodes"},
		{"nccl_nvls_tree", onNodes(coll.Allreduce, 4, 1, 64), "more than one"},
		{"nccl_pat", onNodes(coll.Allgather, 2, 2, 64), "one rank on each node"},
	} {
		_, err := bindNCCL(t, c.name, c.call, nil)
		if _, refused := errors.AsType[*coll.UnsupportedError](err); !refused || !strings.Contains(err.Error(), c.reason) {
			t.Errorf("%s: got %v, want a refusal with %q", c.name, err, c.reason)
		}
	}
}

func TestNCCLRingsKeepToRailsAndLoadAll(t *testing.T) {
	p := testkit.Must(bindNCCL(t, "nccl_ring", onNodes(coll.Allgather, 4, 8, 64<<20), nil))(t)
	for rank := range p.Ranks() {
		blocks := map[coll.Worker]bool{}
		for _, op := range testkit.Must(p.Rank(rank))(t).Ops {
			if op.Kind != coll.OpSend || op.Peer/8 == rank/8 {
				continue
			}
			blocks[op.Class.Worker] = true
			if op.Peer != (rank+8)%p.Ranks() {
				t.Fatalf("rank %d sends to rank %d, off its rail", rank, op.Peer)
			}
		}
		if len(blocks) != 2 {
			t.Errorf("%d of the 16 channels leave by rank %d, want 2", len(blocks), rank)
		}
	}
}

func TestNCCLTreesHaveOppositeLeaves(t *testing.T) {
	p := testkit.Must(bindNCCL(t, "nccl_tree", onNodes(coll.Allreduce, 6, 1, 1<<20), coll.Settings{"channels": 4}))(t)
	// With one GPU on a node there are two paths, so the channels from 2 on have the second tree.
	for channel, want := range map[int][][]int{
		0: {{4}, {2}, {1, 3, 4}, {2}, {0, 2, 5}, {4}},
		2: {{1}, {0, 3, 5}, {3}, {1, 2, 4}, {3}, {1}},
	} {
		for rank := range want {
			var peers []int
			for _, op := range testkit.Must(p.Rank(rank))(t).Ops {
				if op.Kind == coll.OpSend && op.Class.Worker == coll.OnBlock(channel) {
					peers = append(peers, op.Peer)
				}
			}
			if peers = slices.Compact(slices.Sorted(slices.Values(peers))); !slices.Equal(peers, want[rank]) {
				t.Errorf("on channel %d rank %d sends to %v, want %v", channel, rank, peers, want[rank])
			}
		}
	}
}

// Sweeps keep to cheap calls. These have several channels, loops and steps through the switch.
func TestNCCLLongCallsAreRight(t *testing.T) {
	for _, alg := range registry.All() {
		for _, shape := range [][2]int{{1, 3}, {3, 2}, {5, 1}} {
			call := onNodes(alg.Collective, shape[0], shape[1], 300<<10+4*97)
			call.InPlace = alg.Collective.HasInPlace() && alg.Collective != coll.Alltoall && shape[0] > 1
			if !alg.UsesHardware {
				continue
			}
			simple := testkit.Must(testkit.Must(alg.Param("proto"))(t).Parse("simple"))(t)
			if p, err := coll.Bind(alg, call, coll.Settings{"proto": simple, "channels": 2, "buffsize": 4096}); err == nil {
				mustVerify(t, p)
			}
		}
	}
}
