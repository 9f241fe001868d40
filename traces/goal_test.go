package traces_test

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/textfile"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/sim"
	"github.com/collsim/collsim/traces"
)

func readGOAL(t *testing.T, text string) *coll.Program {
	t.Helper()
	return testkit.Must(testkit.Must(traces.ReadGOAL(strings.NewReader(text), "s.goal"))(t).Program())(t)
}

// With reductions and copies free, leaving them out must change nothing.
func TestGOALOfEveryAlgorithm(t *testing.T) {
	free, theirs := model.Default(), testkit.Must(model.Parse("loggopsim:"))(t).(model.LogGOPSim)
	free.Gamma, free.Copy = 0, 0
	for _, alg := range algos.Registry().All() {
		for _, p := range programs(t, alg) {
			var text bytes.Buffer
			if err := traces.WriteGOAL(&text, p); err != nil {
				t.Fatal(err)
			}
			back := readGOAL(t, text.String())
			if got := verdict(t, back); got != "[] []" {
				t.Errorf("%v: its GOAL has the verdict %s", p, got)
			}
			if got, want := finish(t, back, free), finish(t, p, free); !reflect.DeepEqual(got.Finish, want.Finish) ||
				got.Bytes != want.Bytes || got.Messages != want.Messages {
				t.Errorf("%v: its GOAL gives %v, the algorithm %v", p, got, want)
			}
			got := testkit.Must(sim.RunGOAL(t.Context(), &text, "s.goal", theirs, sim.Options{PerRank: true}))(t)
			if want := finish(t, p, theirs); !reflect.DeepEqual(got, want) {
				t.Errorf("%v on loggopsim: its GOAL gives %v, the algorithm %v", p, got, want)
			}
		}
	}
}

func TestGOALAsScheduleFile(t *testing.T) {
	p := readGOAL(t, sample(t, "pingpong.goal"))
	checkRoundTrip(t, p)
	if got := finish(t, p, model.Hockney{Alpha: 1000, Beta: 1}).Time; got != 2*1000+1024+8+500*model.Nanosecond {
		t.Errorf("it takes %d ps, want two messages and the calc", got)
	}
}

func TestGOALSavedOtherwise(t *testing.T) {
	text := sample(t, "pingpong.goal")
	for how, variant := range savedOtherwise(t, text) {
		if got, err := traces.ReadGOAL(strings.NewReader(variant), "s.goal"); err != nil ||
			!reflect.DeepEqual(got, readGOAL(t, text).Stored()) {
			t.Errorf("%s: got %+v, %v", how, got, err)
		}
	}
}

func TestTruncatedGOAL(t *testing.T) {
	text := strings.TrimSpace(sample(t, "pingpong.goal"))
	for n := range len(text) {
		if _, err := traces.ReadGOAL(strings.NewReader(text[:n]), "s.goal"); err == nil ||
			!strings.HasPrefix(err.Error(), "s.goal:") {
			t.Fatalf("after %q: got %v, want an error", text[:n], err)
		}
	}
}

// The variables name LogGOPSim's converter and its simulator.
func TestLogGOPSimTakesOurGOAL(t *testing.T) {
	converter, simulator := os.Getenv("TXT2BIN"), os.Getenv("LOGGOPSIM")
	if converter == "" || simulator == "" {
		t.Skip("set TXT2BIN and LOGGOPSIM to LogGOPSim's binaries")
	}
	text, binary := filepath.Join(t.TempDir(), "s.goal"), filepath.Join(t.TempDir(), "s.bin")
	theirs := testkit.Must(model.Parse("loggopsim:"))(t)
	for _, alg := range algos.Registry().All() {
		for _, p := range programs(t, alg) {
			if err := textfile.Write(text, func(w io.Writer) error { return traces.WriteGOAL(w, p) }); err != nil {
				t.Fatal(err)
			}
			testkit.Must(exec.Command(converter, "-i", text, "-o", binary).Output())(t)
			out := testkit.Must(exec.Command(simulator, "-f", binary, "-b").CombinedOutput())(t)
			if want := fmt.Sprintf(": %.0f (", finish(t, p, theirs).Time.Nanoseconds()); !bytes.Contains(out, []byte(want)) {
				t.Errorf("%v: LogGOPSim does not end at%s\n%s", p, want, out)
			}
		}
	}
}

func TestGOALKeepsCPUsAndNICs(t *testing.T) {
	const text = "num_ranks 1\n\nrank 0 {\nl0: calc 5 cpu 3\n" +
		"l1: send 8b to 0 tag 0 cpu 1 nic 2\nl2: recv 8b from 0 tag 0\n}\n"
	s := testkit.Must(traces.ReadGOAL(strings.NewReader(text), "a.goal"))(t)
	if len(s.Warnings) != 1 || !strings.Contains(s.Warnings[0].Message, "a.goal:5: nic 2") {
		t.Errorf("the warnings are %v, want one of the NIC", s.Warnings)
	}
	var out strings.Builder
	if err := traces.WriteGOAL(&out, testkit.Must(s.Program())(t)); err != nil || out.String() != text {
		t.Errorf("got %v and\n%s", err, out.String())
	}
}
