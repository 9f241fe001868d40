package tune_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/collsim/collsim/cli/internal/study/tune"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/model"
)

// pluginChoice reads a file as the plugin does, and returns the first row that matches as a label.
func pluginChoice(t *testing.T, file, collective string, bytes, nodes, ranks int) string {
	t.Helper()
	for line := range strings.Lines(file) {
		var name, algorithm, protocol string
		var least, most, channels, onNodes, ofRanks int
		if strings.HasPrefix(line, "#") {
			continue
		}
		testkit.Must(fmt.Sscan(strings.ReplaceAll(line, ",", " "), &name, &least, &most, &algorithm, &protocol, &channels,
			&onNodes, &ofRanks))(t)
		if name == collective && least <= bytes && bytes <= most && onNodes == nodes && ofRanks == ranks && channels == 0 {
			return "nccl_" + algorithm + ":proto=" + protocol
		}
	}
	return "a single channel"
}

func TestNCCLFileSelectsTheChoiceOrElseTheDefault(t *testing.T) {
	r := only(onNodes(t, "h100", 2, 0, 4), coll.Allreduce, coll.ReduceScatter)
	r.Library = tune.NCCL
	r.Sizes = []int{1 << 10, 32 << 10, 256 << 10, 2 << 20}
	r.Call.Memory, r.Call.Hardware = coll.CUDA, r.Model.(*model.Machine).Hardware()
	r.Registry = favouring(t, "nccl_tree")
	result := run(t, r)
	if !result.Gains() {
		t.Fatalf("nothing is tuned: %+v", result.Tables)
	}
	r.Registry = registry
	tables := append(slices.Clone(result.Tables), tune.Table{Collective: "bcast", Ranks: 4},
		tune.Table{Collective: "allreduce", Ranks: 2})
	names := map[string]string{"allreduce": "allreduce", "reduce_scatter": "reducescatter", "bcast": "broadcast"}
	for _, table := range tables {
		for count := 1; count < 1<<30; count += 1 + count/3 {
			p := program(t, r, &table, "nccl_default", count)
			own, _ := p.Parts()[0].Choice()
			want := cmp.Or(labelAt(&table, 4*count), own)
			got := pluginChoice(t, result.Settings(), names[table.Collective], p.Parts()[0].Call.Bytes(), table.Ranks/2,
				table.Ranks)
			if got != want {
				t.Fatalf("%s of %d on %d ranks gets %s, want %s:\n%s", table.Collective, count, table.Ranks, got, want,
					result.Settings())
			}
		}
	}
}
