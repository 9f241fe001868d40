package benchlog

import "cmp"

// The statistics: how the ranks' own times become one.
const (
	Average       = "avg"
	Maximum       = "max"
	HalfRoundTrip = "half-round-trip"
)

// The loops: what stands between one timed call and the next.
const (
	Barrier    = "barrier"
	BackToBack = "back-to-back"
	PingPong   = "ping-pong"
)

// stateMethod gives the rows the statistic and the loop that the tool and the title of its times imply.
func (t *Table) stateMethod() {
	statistic, loop := t.method()
	for i := range t.Rows {
		row := &t.Rows[i]
		row.Statistic = cmp.Or(row.Statistic, statistic)
		row.Loop = cmp.Or(row.Loop, loop)
		if statistic == Maximum { // the column that was chosen counts for more than what a row says of the usual one
			row.Statistic = Maximum
		}
	}
}

func (t *Table) method() (statistic, loop string) {
	switch {
	case t.Whole && t.Kind != Stream: // nccl-tests queues all its calls, and averages the ranks' times
		statistic, loop = Average, BackToBack
	case t.Kind == Latency:
		return HalfRoundTrip, PingPong
	case t.Kind != Collective:
		return "", ""
	case t.Benchmark == "barrier" && (t.Tool == "osu" || t.Tool == "imb"):
		statistic, loop = Average, BackToBack
	case t.Tool == "osu", t.Tool == "imb", t.Tool == "oneccl", t.Tool == UCCTool:
		statistic, loop = Average, Barrier
	}
	switch title := words(t.column); {
	case maximumTitle.MatchString(title):
		return Maximum, loop
	case averageTitle.MatchString(title):
		return Average, loop
	case statisticTitle.MatchString(title): // a minimum or a percentile
		return "", loop
	}
	return statistic, loop
}
