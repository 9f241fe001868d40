package algos_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
)

var update = flag.Bool("update", false, "rewrite the generated part of docs/algorithms.md")

const generatedMark = "<!-- The rest is generated: go test ./algos -run TestAlgorithmsPage -update -->\n"

func TestAlgorithmsPage(t *testing.T) {
	path := filepath.Join(testkit.Root(), "docs", "algorithms.md")
	written, generated, ok := strings.Cut(string(testkit.Must(os.ReadFile(path))(t)), generatedMark)
	if !ok {
		t.Fatalf("%s lacks the line %s", path, generatedMark)
	}
	switch want := catalogue(t); {
	case *update:
		if err := os.WriteFile(path, []byte(written+generatedMark+want), 0o644); err != nil {
			t.Fatal(err)
		}
	case generated != want:
		t.Error("docs/algorithms.md is out of date: run go test ./algos -run TestAlgorithmsPage -update")
	}
}

// catalogue names the algorithms of each collective, and stars those that are held to recordings.
func catalogue(t *testing.T) string {
	recorded := recordedAlgorithms(t)
	page := "\n"
	for _, collective := range coll.CollectiveNames() {
		var names []string
		for _, alg := range registry.Of(testkit.Must(coll.ParseCollective(collective))(t)) {
			name := "`" + alg.Name + "`"
			if recorded[alg.String()] {
				name += `\*`
			}
			names = append(names, name)
		}
		page += fmt.Sprintf("- **%s:** %s\n", collective, strings.Join(names, ", "))
	}
	return page
}

func recordedAlgorithms(t *testing.T) map[string]bool {
	recorded := map[string]bool{}
	for _, r := range testkit.Recordings[recording](t, "ucc-wire.jsonl.gz") {
		if r.Status == "ok" {
			recorded[r.Coll+" "+r.Algo] = true
		}
	}
	for _, r := range testkit.Recordings[recording](t, "ompi-wire.jsonl.gz") {
		recorded[r.Coll+" ompi_"+r.Algo] = true
	}
	for _, r := range testkit.Recordings[recording](t, "ompi-wire-2.jsonl.gz") {
		collective, name := r.name()
		alg, _ := variant(t, collective+" "+name)
		recorded[alg.String()] = true
	}
	recorded["alltoallv hybrid"] = len(testkit.Recordings[recording](t, "ucc-hybrid.jsonl.gz")) > 0
	return recorded
}
