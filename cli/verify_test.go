package cli_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/cli"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/verify"
)

// verifyWords cuts a command line as a shell would, with single quotes alone.
var verifyWords = regexp.MustCompile(`'[^']*'|\S+`)

// verifyRun runs a command line, which must exit with the given status, and returns both streams.
func verifyRun(t *testing.T, status int, command string, more ...*coll.Algorithm) string {
	t.Helper()
	args, registry := verifyWords.FindAllString(strings.TrimPrefix(command, "collsim "), -1), algos.Registry()
	for i := range args {
		args[i] = strings.Trim(args[i], "'")
	}
	if err := registry.Add(more...); err != nil {
		t.Fatal(err)
	}
	var out bytes.Buffer
	if got := cli.Run(t.Context(), registry, args, &out, &out); got != status {
		t.Fatalf("%s exits with %d, want %d:\n%s", command, got, status, &out)
	}
	return out.String()
}

type verifyResult struct {
	OK                 bool
	Cases, Unsupported int
	Faults, Warnings   []verify.Finding
}

func verifyJSON(t *testing.T, status int, command string, more ...*coll.Algorithm) (r verifyResult) {
	t.Helper()
	out := verifyRun(t, status, command+" --json", more...)
	if err := json.Unmarshal([]byte(out), &r); err != nil || r.OK != (status == 0) || r.Faults == nil ||
		r.Warnings == nil {
		t.Fatalf("%s: %v\n%s", command, err, out)
	}
	return r
}

func TestVerifyText(t *testing.T) {
	for _, c := range []struct {
		status        int
		command, says string
	}{
		{0, "allreduce ring -n 15 --count 123567 --op avg --inplace",
			"exactly the call -n 15 --count 123567 --op avg --inplace"},
		{0, "bcast knomial -n 1:5 --search 0", "team sizes 1-5\n"},
		{0, "bcast knomial -n 1:5 --root 0 -p radix=3 --search 9", "held as given: --root, radix=3"},
		{0, "bcast knomial -n 300 --count 1", "and as number 1\n"},
		{0, "bcast knomial -n 300 --count 1 --repeat", "65535, 65536"},
		{0, "allgather neighbor -n 2:3 --search 9", "more are unsupported"},
		{0, "allgather -n 3 --count 1", "not checked"},
		{0, "reduce_scatter ring -n 3 --count 1", "not covered: operators that do not commute"},
		{0, "bcast dbt --grid 3x4 --count 9 --root 5", "7 calls at once"},
		{1, "allreduce broken_remainder", "reproduce: collsim verify allreduce broken_remainder -n 2 --count 1"},
		{1, "bcast broken_stale_state -n 300 --count 1 --repeat", "second of two calls"},
		{2, "allgather neighbor -n 3 --count 1", "does not support this call"},
		{2, "allreduce rnig", "ring"},
		{2, "allreduce ring --require rank_order", "rank-order"},
		{2, "allreduce ring --timeout 0", "a time above 0"},
		{2, "allreduce ring -n 50000 --count 1M", "too large"},
		{2, "bcast knomial -n 2:4 --root 7", "root 7"},
		{2, "bcast knomial -p radix=1", "2 or more"},
		{2, "missing.json", "missing.json"},
	} {
		if out := verifyRun(t, c.status, "verify "+c.command); !strings.Contains(out, c.says) {
			t.Errorf("verify %s lacks %q:\n%s", c.command, c.says, out)
		}
	}
}

func TestVerifyCountsUnsupportedApartAndLeavesOutTheGallery(t *testing.T) {
	r, all := verifyJSON(t, 0, "verify allgather -n 3 --count 1"), len(algos.Registry().Of(coll.Allgather))
	if r.Unsupported == 0 || r.Cases+r.Unsupported != all {
		t.Errorf("of %d algorithms, got %+v", all, r)
	}
	if r = verifyJSON(t, 0, "verify -n 4 --count 4"); r.Cases+r.Unsupported != len(algos.Registry().All()) {
		t.Errorf("of the whole catalogue, got %+v", r)
	}
}

func TestVerifyRequire(t *testing.T) {
	const command = "verify reduce_scatter ring -n 3 --count 1"
	warned, failed := verifyJSON(t, 0, command), verifyJSON(t, 1, command+" --require int32,rank-order")
	if len(warned.Warnings) != 1 || len(failed.Warnings) != 0 || len(failed.Faults) != 1 ||
		failed.Faults[0].Message != warned.Warnings[0].Message {
		t.Errorf("got %+v without --require, and %+v with it", warned, failed)
	}
}

func TestVerifyReproduces(t *testing.T) {
	path := filepath.Join(t.TempDir(), "my ring.json")
	verifyRun(t, 0, "schedule allreduce broken_remainder -n 3 --count 4 --format json -o '"+path+"'")
	crashes := &coll.Algorithm{Collective: coll.Bcast, Name: "crashes", Run: func(coll.Comm, coll.Args) {},
		Supports: func(int, coll.Args) error { panic("here") }}
	for _, command := range []string{
		"'" + path + "'", "reduce_scatter ring -n 2:4 --require rank-order",
		"bcast broken_subset_root --grid 2x3 --count 2 --root 4",
		"bcast dbt -n 4 --count 3 --with 'allreduce broken_remainder --active-set 3:-2:2'",
		"bcast broken_stale_state -n 257:258 --count 1 --root 0 --repeat",
		"allreduce broken_avg_last_round -n 5:6 -p radix=4 --dtype int8", "bcast crashes -n 2:3",
	} {
		for _, f := range verifyJSON(t, 1, "verify "+command, crashes).Faults {
			again := verifyJSON(t, 1, f.Reproduce, crashes)
			f.Pattern = ""
			if again.Cases != 1 || !slices.ContainsFunc(again.Faults, func(g verify.Finding) bool {
				return reflect.DeepEqual(f, g)
			}) {
				t.Errorf("verify %s gives %v\nbut that gives %v", command, f, again.Faults)
			}
		}
	}
}

func TestVerifyGOAL(t *testing.T) {
	path := filepath.Join(t.TempDir(), "hangs.goal")
	if err := os.WriteFile(path, []byte("num_ranks 2\nrank 0 {\nl1: recv 8b from 1 tag 0\n}\nrank 1 {\n}\n"),
		0o600); err != nil {
		t.Fatal(err)
	}
	if r := verifyJSON(t, 1, "verify '"+path+"'"); r.Faults[0].Kind != verify.Unmatched {
		t.Errorf("got %+v", r)
	}
}

func TestVerifySeed(t *testing.T) {
	const command = "verify allreduce broken_avg_last_round --seed 3"
	if first, again := verifyJSON(t, 1, command), verifyJSON(t, 1, command); !reflect.DeepEqual(first, again) {
		t.Errorf("one seed gives %+v, and then %+v", first, again)
	}
	without, with := verifyJSON(t, 0, "verify bcast dbt -n 2:4 --random 0"),
		verifyJSON(t, 0, "verify bcast dbt -n 2:4 --random 50")
	if with.Cases != without.Cases+50 {
		t.Errorf("50 random cases make %d of %d", with.Cases, without.Cases)
	}
}
