package sim_test

import (
	"fmt"
	"hash/fnv"
	"os"
	"slices"
	"testing"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/sim"
)

// A recordedCall is what an engine gave for a call. A line changes only with its algorithm.
type recordedCall struct {
	Collective, Algorithm string
	Settings              coll.Settings
	Ranks, Count, Root    int
	OnDevice              []int
	Stored                bool
	// Model is a uniform model, or a machine file in testdata.
	Model     string
	Overrides []string
	Time      model.Time
	Digest    string
}

func (c *recordedCall) prepare(t *testing.T) (*coll.Program, model.Model) {
	call := coll.Call{
		Collective: testkit.Must(coll.ParseCollective(c.Collective))(t), Ranks: c.Ranks, Count: c.Count, Root: c.Root,
	}
	if c.OnDevice != nil {
		call.Memory, call.MemoryRanks = coll.CUDA, c.OnDevice
	}
	m, err := model.Parse(c.Model)
	if err != nil {
		file := testkit.Must(os.Open("testdata/" + c.Model + ".yaml"))(t)
		defer file.Close()
		machine := testkit.Must(testkit.Must(model.ReadMachine(file, c.Model))(t).With(c.Overrides...))(t)
		m, call.Nodes = machine, testkit.Must(machine.Place(c.Ranks))(t)
	}
	p := bind(t, c.Algorithm, call, c.Settings)
	if c.Stored {
		p = testkit.Must(testkit.Must(p.Schedule())(t).Program())(t)
	}
	return p, m
}

// A saved machine keeps its times. The digest covers each rank's time, the timeline, the path and the links.
func TestRecordedTimesStay(t *testing.T) {
	for i, c := range testkit.Lines[recordedCall](t, "testdata/times.jsonl.gz") {
		p, m := c.prepare(t)
		r, digest := testkit.Must(sim.Run(t.Context(), p, m, sim.Options{PerRank: true}))(t), fnv.New32a()
		fmt.Fprintf(digest, "%d %d %d", r.Finish, r.Messages, r.Bytes)
		if _, onlyTimes := m.(model.LogGOPSim); !onlyTimes {
			var timeline []string
			observe := func(a *coll.Activity) {
				timeline = append(timeline, fmt.Sprintf("%d %d %d %d", a.Rank, a.Track, a.Start, a.End))
			}
			watched := testkit.Must(sim.Run(t.Context(), p, m, sim.Options{Explain: true, Observe: observe}))(t)
			slices.Sort(timeline) // tracks are reported in any order
			fmt.Fprint(digest, timeline)
			for _, step := range watched.Path {
				fmt.Fprintf(digest, "%d %d %d", step.Cause, step.Rank, step.End)
			}
			for _, link := range watched.Links {
				fmt.Fprint(digest, link.Name, link.Bytes, link.Rate)
			}
		}
		if got := fmt.Sprintf("%x", digest.Sum32()); r.Time != c.Time || got != c.Digest {
			t.Errorf("line %d, %+v, now takes %d ps, with the digest %s", i+1, c, r.Time, got)
		}
	}
}
