package compare

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/sim"
)

// A Doubt says how far the predicted times of one call can be trusted. It is zero unless the machine was fitted.
type Doubt struct {
	// Spread gives a time t its 80% interval, from t/Spread to t*Spread.
	Spread float64
	// Margin is the factor by which two algorithms' times must differ for the difference to be likely real.
	Margin float64
}

// DoubtOf returns the doubt of a call on a model.
func DoubtOf(m model.Model, call *coll.Call) Doubt {
	machine, _ := m.(*model.Machine)
	if machine == nil || machine.Uncertainty == nil {
		return Doubt{}
	}
	members, placed := call.Members(), call.Nodes
	if placed == nil {
		placed, _ = machine.Place(call.Ranks) // a team that does not fit gets no time either
	}
	nodes := map[int]bool{}
	for i := 0; i < members.Size && placed != nil; i++ {
		nodes[placed[members.Start+i*members.Stride]] = true
	}
	bytes := int64(Size(call) / max(1, len(call.Counts))) // the mean block, as for a call without counts
	return Doubt{machine.Spread(members.Size, len(nodes), bytes), machine.Margin(members.Size, len(nodes), bytes)}
}

// DoubtOfRun returns the doubt of a program's least certain call. A schedule of no known call
// counts as one whose size is that of its mean message.
func DoubtOfRun(m model.Model, p *coll.Program, r *sim.Result) (most Doubt) {
	for _, part := range p.Parts() {
		if d := DoubtOf(m, &part.Call); d.Spread > most.Spread {
			most = d
		}
	}
	if len(p.Parts()) > 0 {
		return most
	}
	mean := int(r.Bytes / max(1, r.Messages))
	return DoubtOf(m, &coll.Call{Collective: coll.Bcast, Ranks: p.Ranks(), DType: coll.Uint8, Count: mean})
}

// An Interval holds four in five real times, in nanoseconds. It is zero unless the machine was fitted.
type Interval struct {
	Low  float64 `json:"low_ns,omitempty"`
	High float64 `json:"high_ns,omitempty"`
}

// Around returns the interval of a predicted time in nanoseconds.
func (d Doubt) Around(ns float64) Interval {
	if d.Spread == 0 {
		return Interval{}
	}
	return Interval{math.Floor(1000*ns/d.Spread) / 1000, math.Ceil(1000*ns*d.Spread) / 1000}
}

// Known reports whether there is an interval.
func (i Interval) Known() bool { return i.High > 0 }

// Text writes the interval, or nothing if there is none.
func (i Interval) Text() string {
	if !i.Known() {
		return ""
	}
	return units.Time(1000*i.Low) + " to " + units.Time(1000*i.High)
}

// Fitted reports whether the times of some rows have intervals.
func Fitted(rows []Row) bool { return len(rows) > 0 && rows[0].Doubt.Spread > 0 }

// Trust says in a sentence how wide the intervals of some rows are, or nothing if they have none.
func Trust(rows []Row) string {
	if !Fitted(rows) {
		return ""
	}
	least, most := math.Inf(1), 0.0
	for _, row := range rows {
		least, most = min(least, row.Doubt.Spread), max(most, row.Doubt.Spread)
	}
	factors := slices.Compact([]string{fmt.Sprintf("%.2f", least), fmt.Sprintf("%.2f", most)})
	return "80% of real times are expected within a factor of " + strings.Join(factors, " to ") + " of these."
}

// Close reports whether two times differ by less than the margin.
func (d Doubt) Close(a, b float64) bool { return max(a, b) < d.Margin*min(a, b) }

// Ties reports whether the times of two cells differ by less than the margin. Either may be nil.
func (d Doubt) Ties(a, b *Cell) bool {
	if a == nil || b == nil || a.Program == nil || b.Program == nil {
		return false
	}
	return d.Close(float64(a.Result.Time), float64(b.Result.Time))
}

// Interval returns that of a cell's time.
func (r *Row) Interval(cell *Cell) Interval { return r.Doubt.Around(cell.Result.Time.Nanoseconds()) }

// Rivals returns the cells that tie with the winner, fastest first. One that
// stands for another algorithm is left out if it has the time of a cell before it.
func (r *Row) Rivals() (rivals []*Cell) {
	ranking := Ranking(r.Cells)
	for i := 1; i < len(ranking) && r.Doubt.Ties(ranking[0], ranking[i]); i++ {
		if picked, _ := ranking[i].Choice(); picked == "" || ranking[i].Result.Time != ranking[i-1].Result.Time {
			rivals = append(rivals, ranking[i])
		}
	}
	return rivals
}

// Tied returns which cells share the first place with another algorithm, within the margin.
func (r *Row) Tied() map[*Cell]bool {
	if r.Rivals() == nil {
		return nil
	}
	tied, ranking := map[*Cell]bool{}, Ranking(r.Cells)
	for _, cell := range ranking {
		tied[cell] = r.Doubt.Ties(ranking[0], cell)
	}
	return tied
}
