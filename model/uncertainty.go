package model

import (
	"math"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/schema"
	"github.com/collsim/collsim/internal/base/units"
)

// Uncertainty says how far the predictions of a fitted machine can be trusted. It changes no time.
// Its factors are those of an 80% interval, which reaches from a time divided by one to the time multiplied by it.
type Uncertainty struct {
	// Error is the factor for curves that the fit has not seen.
	Error float64
	// InNode and Across are, by the size of a call, those for what the measurements
	// left open, on one node and on several.
	InNode, Across Curve
	// Ranks, Nodes and Bytes are the most that were measured.
	Ranks, Nodes, Bytes int
}

// These are the logarithms of the factors for each doubling beyond what was measured.
const (
	doubtOfTeam = 0.1
	doubtOfSize = 0.05
)

// Spread returns the factor of the 80% interval around the predicted time of a call.
// It is 1 unless the machine was fitted.
func (m *Machine) Spread(ranks, nodes int, bytes int64) float64 {
	u := m.Uncertainty
	if u == nil {
		return 1
	}
	open := u.InNode
	if nodes > 1 {
		open = u.Across
	}
	beyond := func(n int64, measured int) float64 {
		return max(0, math.Log2(float64(max(n, 1))/float64(max(measured, 1))))
	}
	team := max(beyond(int64(ranks), u.Ranks), beyond(int64(nodes), u.Nodes))
	fit := math.Hypot(math.Log(max(u.Error, 1)), math.Log(open.At(bytes)))
	return math.Exp(math.Hypot(fit, math.Hypot(doubtOfTeam*team, doubtOfSize*beyond(bytes, u.Bytes))))
}

// Margin returns the factor by which the predicted times of two algorithms for one call must
// differ, for four chances in five that the faster really is. It is 1 unless the machine was fitted.
func (m *Machine) Margin(ranks, nodes int, bytes int64) float64 {
	// Half the variance of an error is taken to be common to both, so their ratio varies as one time
	// does. A normal error stays below 0.84 deviations four times in five, and within 1.28 as often.
	return math.Pow(m.Spread(ranks, nodes, bytes), 0.84/1.28)
}

func (u *Uncertainty) schema() schema.Value {
	return schema.Section{
		schema.Required("error", factor(&u.Error)),
		schema.Key("in_node", curveValue{&u.InNode}),
		schema.Key("across", curveValue{&u.Across}),
		schema.Key("ranks", schema.Int(&u.Ranks, 1, coll.MaxRanks)),
		schema.Key("nodes", schema.Int(&u.Nodes, 1, coll.MaxRanks)),
		schema.Key("bytes", schema.Scalar(&u.Bytes, 0, units.ParseSize, func(n int) string { return formatSize(int64(n)) })),
	}
}
