package traces_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/sim"
	"github.com/collsim/collsim/traces"
	"github.com/collsim/collsim/verify"
)

func addSample(f *testing.F, name string) {
	f.Add(string(testkit.Must(os.ReadFile(filepath.Join("testdata", name)))(f)))
}

// refused reports whether there is an error, which must name the file.
func refused(t *testing.T, err error) bool {
	if err != nil && !strings.Contains(err.Error(), "fuzzed") {
		t.Fatalf("the error does not name the file: %v", err)
	}
	return err != nil
}

// exercise puts a schedule that was read through the back ends and the writers.
func exercise(t *testing.T, s *coll.Schedule) (stuck bool) {
	p := testkit.Must(s.Program())(t)
	read(t, write(t, p))
	report, refusal := verify.Check(t.Context(), p, verify.Options{})
	_, err := sim.Run(t.Context(), p, model.Default(), sim.Options{})
	_, stuck = errors.AsType[*sim.FaultError](err)
	if stuck && refusal == nil && report.OK() && len(s.Calls) > 0 {
		t.Fatalf("it verifies, but: %v", err)
	}
	return stuck
}

func FuzzReadSchedule(f *testing.F) {
	addSample(f, "allreduce.json")
	f.Add(`{"format": "collsim-schedule", "version": 1, "collective": "gatherv", "ranks": 1, "counts": [2], "op": "avg", /* all */
	 "active_set": {"start": 0, "stride": 1, "size": 1}, "nodes": [0],
	 "with": [{"collective": "barrier", "ranks": 1}], // of it
	 "programs": [{"more_scratch": [{"length": 2, "mem": "cuda"}],
	 "ops": [{"op": "calc", "ns": 1.5}, {"op": "nop", "after_start": [0]},
	  {"op": "copy", "dst": ["scratch1", 0, 2], "src": ["src", 0, 2]}, {"op": "divide", "dst": ["dst", 0, 2], "by": 2}]}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		if s, err := traces.ReadSchedule(strings.NewReader(text), "fuzzed"); !refused(t, err) {
			exercise(t, s)
		}
	})
}

func FuzzReadGOAL(f *testing.F) {
	addSample(f, "pingpong.goal")
	f.Add("num_ranks 1 /* one\nrank */ rank 0 {\nl0:recv 99999b from -1 tag -1 cpu 1 nic 2\nl1: " +
		"send 99999 b to 0\nl0 irequires l1 }")
	theirs := testkit.Must(model.Parse("loggopsim:"))(f).(model.LogGOPSim)
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = sim.RunGOAL(t.Context(), strings.NewReader(text), "fuzzed", theirs, sim.Options{}) // it must only not crash
		s, err := traces.ReadGOAL(strings.NewReader(text), "fuzzed")
		if refused(t, err) {
			return
		}
		exercise(t, s)
		var again strings.Builder
		if err := traces.WriteGOAL(&again, testkit.Must(s.Program())(t)); err != nil {
			t.Fatal(err)
		}
		readGOAL(t, again.String())
	})
}

func FuzzReadMSCCL(f *testing.F) {
	addSample(f, "allreduce.xml")
	f.Add(twoGPUs(`coll="reduce" nchunksperloop="3"`, []string{"s i0 - 3", "rrc i0 i0 3", "cpy i0 o0 3"},
		[]string{"rrs i0 - 3", "nop - - 0"}))
	f.Add(twoGPUs(`coll="custom" nchunksperloop="1"`, []string{"s i0 - 2", "r - o0 2"}, []string{"rcs - o0 2"}))
	f.Fuzz(func(t *testing.T, text string) {
		m, err := traces.ReadMSCCL(strings.NewReader(text), "fuzzed")
		if refused(t, err) {
			return
		}
		call, _ := m.Call()
		for slots := 0; slots < 3 && (slots == 0 || call.Count < 100); slots++ {
			if s, err := m.Schedule(call, slots); !refused(t, err) && exercise(t, s) {
				t.Fatalf("with %d slots the reader finds no deadlock, but the simulation is stuck", slots)
			}
		}
	})
}
