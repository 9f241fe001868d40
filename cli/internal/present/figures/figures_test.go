package figures_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/cli/internal/present/figures"
	"github.com/collsim/collsim/cli/internal/study/compare"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/gallery"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/plots"
	"github.com/collsim/collsim/sim"
	"github.com/collsim/collsim/verify"
)

// rows returns a comparison over sizes from 1 KiB, given the times of each contender.
func rows(times ...[]model.Time) (all []compare.Row) {
	for i := range times[0] {
		row := compare.Row{Call: coll.Call{Collective: coll.Bcast, Ranks: 4, Count: 256 << i}}
		for j := range times {
			row.Cells = append(row.Cells, compare.Cell{
				Contender: &compare.Contender{Label: string(rune('a' + j))}, Program: &coll.Program{},
				Result: sim.Result{Time: times[j][i]},
			})
		}
		all = append(all, row)
	}
	return all
}

func TestCrowdedCurvesKeepWinnersAndRunnersUp(t *testing.T) {
	c := figures.Comparison{Rows: rows(
		[]model.Time{900, 900, 900}, []model.Time{100, 100, 9000}, []model.Time{9000, 9000, 100},
		[]model.Time{101, 101, 9001},
		[]model.Time{200, 200, 200}, []model.Time{300, 300, 300}, []model.Time{400, 400, 400}, []model.Time{500, 500, 500},
		[]model.Time{600, 600, 600},
	)}
	f := c.Curves(figures.BySize)
	if want := []string{"a", "d", "i"}; !slices.Equal(f.Faint, want) { // d would hide behind b
		t.Errorf("%v are faint, want %v", f.Faint, want)
	}
	if want := map[string]string{"b": "wins at 1 KiB to 2 KiB", "c": "wins at 4 KiB"}; !reflect.DeepEqual(f.Notes, want) {
		t.Errorf("the notes are %q, want %q", f.Notes, want)
	}
	if got, want := c.Map().Cells,
		[][]plots.Cell{{{Winner: "b"}, {Winner: "b"}, {Winner: "c"}}}; !reflect.DeepEqual(got, want) {
		t.Errorf("the map is %v, want %v", got, want)
	}
}

func TestArrowsOfCorrectSchedulesPointDown(t *testing.T) {
	drawn := 0
	for _, alg := range algos.Registry().All() {
		p, err := coll.Bind(alg,
			coll.Call{Collective: alg.Collective, Ranks: 6, Count: 13, Nodes: coll.BlockNodes(6, 3)}, nil)
		if err != nil {
			continue
		}
		d, taken := testkit.Must(figures.Steps(figures.Heading{}, p))(t), map[[2]int]bool{}
		for _, s := range d.Steps {
			isReceive := strings.Contains(s.Text, " recv ")
			if taken[[2]int{s.Rank, s.Row}] || s.Alone || isReceive != (s.From >= 0) ||
				isReceive && (d.Steps[s.From].Row >= s.Row || !strings.Contains(d.Steps[s.From].Text, fmt.Sprint(" to ", s.Rank))) {
				t.Fatalf("%v: %+v is out of place", alg, s)
			}
			taken[[2]int{s.Rank, s.Row}] = true
		}
		drawn++
	}
	if drawn < 70 {
		t.Errorf("only %d algorithms were drawn", drawn)
	}
}

func TestCounterexamplesMarkTheStepsTheyName(t *testing.T) {
	marked := 0
	for _, c := range testkit.Must(verify.Sweep(t.Context(), gallery.All(),
		verify.Space{Ranks: []int{2, 3, 5}, Random: -1}, verify.Options{}))(t) {
		if c.OK() {
			continue
		}
		d, err := figures.Counterexample(c.Faults[0])
		if (err != nil) != (c.Faults[0].Kind == verify.Timeout) {
			t.Fatalf("%v, with a %s: the error is %v", c.Algorithm, c.Faults[0].Kind, err)
		}
		for i := 0; d != nil && i < len(d.Steps); i++ {
			index, _, _ := strings.Cut(d.Steps[i].Text, " ")
			if s := d.Steps[i]; s.Marked != strings.Contains(d.Subtitle, fmt.Sprintf("rank %d step %s:", s.Rank, index)) {
				t.Errorf("%v: %+v goes against\n%s", c.Algorithm, s, d.Subtitle)
			} else if s.Marked {
				marked++
			}
		}
	}
	if marked < 25 {
		t.Errorf("only %d steps are marked", marked)
	}
}

func TestADeadlockOfReceivesHasAnArrowUpwards(t *testing.T) {
	waitFirst := func(peer int) coll.RankProgram {
		return coll.RankProgram{Ops: []coll.Op{{Kind: coll.OpRecv, Peer: peer},
			{Kind: coll.OpSend, Peer: peer, After: []int{0}}}}
	}
	p := testkit.Must((&coll.Schedule{Programs: []coll.RankProgram{waitFirst(1), waitFirst(0)}}).Program())(t)
	d := testkit.Must(figures.Steps(figures.Heading{}, p))(t)
	if first := d.Steps[0]; first.From != 3 || d.Steps[3].Row <= first.Row {
		t.Errorf("got %+v", d.Steps)
	}
}
