package algos_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
)

// recording is one line of the UCC or the Open MPI recordings; testdata/README.md has the fields.
type recording struct {
	Coll, Algo, DType, Status string
	Ranks, Count, Root        int
	Counts                    json.RawMessage
	Inplace, Ordered          bool
	Params                    map[string]json.RawMessage
	ActiveSet                 coll.ActiveSet `json:"active_set"`
	Sends                     [][][2]int
	Pairs                     [][4]int
}

func (r *recording) bind(t *testing.T, name string) (*coll.Program, error) {
	t.Helper()
	call := coll.Call{
		Collective: testkit.Must(coll.ParseCollective(r.Coll))(t), DType: testkit.Must(coll.ParseDType(r.DType))(t),
		Ranks: r.Ranks, Count: r.Count, Root: r.Root, InPlace: r.Inplace, Set: r.ActiveSet,
	}
	var matrix [][]int
	if call.Collective == coll.Alltoallv && json.Unmarshal(r.Counts, &matrix) == nil {
		call.Counts = slices.Concat(matrix...)
	} else if r.Counts != nil && json.Unmarshal(r.Counts, &call.Counts) != nil {
		t.Fatalf("cannot read the counts %s", r.Counts)
	}
	alg, settings := testkit.Must(registry.Find(call.Collective, name))(t), coll.Settings{}
	for key, raw := range r.Params {
		text := string(raw)
		_ = json.Unmarshal(raw, &text) // a number stays as it is written
		settings[key] = testkit.Must(testkit.Must(alg.Param(key))(t).Parse(text))(t)
	}
	// UCC 1.8 ignores the switch in these; we honour it.
	if r.Coll == "allgather" && slices.Contains([]string{"ring", "neighbor", "bruck", "sparbit"}, name) {
		settings["loopback"] = 0
	}
	return coll.Bind(alg, call, settings)
}

func TestUCCRecordings(t *testing.T) {
	matched := 0
	for _, r := range testkit.Recordings[recording](t, "ucc-wire.jsonl.gz") {
		p, err := r.bind(t, r.Algo)
		if _, refused := errors.AsType[*coll.UnsupportedError](err); refused && r.Status != "ok" {
			continue
		}
		if err != nil {
			t.Fatal(err)
		}
		mustVerify(t, p)
		if r.Status != "ok" {
			continue
		}
		matched++
		for rank, want := range r.Sends {
			got := sends(t, p, rank)
			if !r.Ordered {
				order := func(a, b [2]int) int { return cmp.Or(a[0]-b[0], a[1]-b[1]) }
				slices.SortFunc(got, order)
				slices.SortFunc(want, order)
			}
			if !slices.Equal(got, want) {
				t.Errorf("%v: rank %d sends %v, UCC sent %v", &p.Parts()[0], rank, got, want)
				break
			}
		}
	}
	if matched != 1193 {
		t.Errorf("compared %d recordings, want 1193", matched)
	}
}

func TestOpenMPIRecordings(t *testing.T) {
	all := testkit.Recordings[recording](t, "ompi-wire.jsonl.gz")
	if len(all) != 150 {
		t.Fatalf("read %d recordings, want 150", len(all))
	}
	for _, r := range all {
		p := testkit.Must(r.bind(t, "ompi_"+r.Algo))(t)
		mustVerify(t, p)
		if got := pairs(t, p); !slices.Equal(got, r.Pairs) {
			t.Errorf("%v: sends %v, Open MPI sent %v", &p.Parts()[0], got, r.Pairs)
		}
	}
}

// name returns what the catalogue calls the recording's collective and Open MPI's algorithm.
func (r *recording) name() (collective, algorithm string) {
	algorithm = strings.ReplaceAll(strings.TrimPrefix(r.Algo, "ompi_"), "-", "_")
	if r.Coll == "reduce_scatter_block" {
		return "reduce_scatter", "ompi_block_" + algorithm
	}
	return r.Coll, "ompi_" + algorithm
}

// Where Open MPI fell back, the algorithm that the refusal names must send what was recorded.
func TestOpenMPIRecordingsInOrder(t *testing.T) {
	all := testkit.Recordings[recording](t, "ompi-wire-2.jsonl.gz")
	if len(all) != 213 {
		t.Fatalf("read %d recordings, want 213", len(all))
	}
	for _, r := range all {
		var name string
		r.Coll, name = r.name()
		p, err := r.bind(t, name)
		if _, refused := errors.AsType[*coll.UnsupportedError](err); refused {
			_, remedy, _ := strings.Cut(err.Error(), "; use ")
			name, _, _ = strings.Cut(remedy, ",")
			p, err = r.bind(t, name)
		}
		mustVerify(t, testkit.Must(p, err)(t))
		mustSend(t, p, r.Sends)
	}
}

func TestUCCHybridRecordings(t *testing.T) {
	all := testkit.Recordings[recording](t, "ucc-hybrid.jsonl.gz")
	if len(all) != 91 {
		t.Fatalf("read %d recordings, want 91", len(all))
	}
	for _, r := range all {
		p := testkit.Must(r.bind(t, r.Algo))(t)
		mustVerify(t, p)
		mustSend(t, p, r.Sends)
	}
}

// mustSend compares the sends of each rank with those recorded, in order.
func mustSend(t *testing.T, p *coll.Program, recorded [][][2]int) {
	t.Helper()
	for rank, want := range recorded {
		if got := sends(t, p, rank); !slices.Equal(got, want) {
			t.Errorf("%v: rank %d sends %v, the library sent %v", &p.Parts()[0], rank, got, want)
			return
		}
	}
}
