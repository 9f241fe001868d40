package cli_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/collsim/collsim/internal/testkit"
)

// The results files beside these are opened in shard_test.go.
func TestVersion1FilesOpenWhole(t *testing.T) {
	t.Chdir(filepath.Join(testkit.Root(), "testdata", "v1"))
	for file, c := range map[string]struct{ rewrite, key string }{
		"machine.yaml":  {"list --machine machine.yaml", `\w+:`},
		"schedule.json": {"schedule schedule.json --format json", `"\w+":`},
		"gaps.json":     {"schedule gaps.json --format json", `"\w+":`},
	} {
		rewritten := output(t, c.rewrite)
		for _, key := range regexp.MustCompile(c.key).FindAllString(string(testkit.Must(os.ReadFile(file))(t)), -1) {
			if !strings.Contains(rewritten, key) {
				t.Errorf("%s loses %s", file, key)
			}
		}
	}
	output(t, "verify schedule.json")
	if status, _, errs := command(t, "sim schedule.json --machine h100 --ppn 1"); status != 2 ||
		!strings.Contains(errs, "--ppn cannot apply") {
		t.Errorf("--ppn over the file's own nodes gives %d: %s", status, errs)
	}
	if status, out, _ := command(t, "verify gaps.json"); status != 1 || !strings.Contains(out, "rewrites the gaps") {
		t.Errorf("gaps.json gives %d: %s", status, out)
	}
	for _, line := range []string{"sim gaps.json", "explain gaps.json"} {
		ownExpect(t, 0, line, `time +1\.103 µs`)
		ownExpect(t, 0, line, "warning, gaps.json is wrong.*rewrites the gaps")
	}
	// The messages are eager, since the release's rule for a rendezvous was wrong.
	released := map[string]float64{"fat_tree": 17810.869, "dragonfly": 17420.79, "torus": 17868.175, "graph": 27838.725}
	for kind, want := range released {
		if got := decoded[simulated](t,
			"sim alltoall pairwise -n 12 --size 8K --machine machine.yaml --set topology.kind="+kind).Time; got != want {
			t.Errorf("as a %s the machine gives %v ns, and gave %v when it was saved", kind, got, want)
		}
	}
}
