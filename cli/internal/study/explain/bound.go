package explain

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/model"
)

// A Bound lists times that no correct algorithm can beat, the longest first.
// It is empty for a program that names no collective, or has nothing to do.
type Bound []Term

// A Term is one reason why a call takes time.
type Term struct {
	Name   string
	Time   model.Time
	Reason string
}

// Time returns the longest of the terms. They do not add up, since an algorithm may overlap them.
func (b Bound) Time() model.Time {
	if len(b) == 0 {
		return 0
	}
	return b[0].Time
}

// manyMessages is more than a rank of a small team sends or receives in any usual algorithm.
const manyMessages = 4096

// LowerBound returns the bound for a program's call, or for the hardest of its
// calls. It holds for any algorithm in which only the call's members take part.
//
// A message's first byte has no cost of its own, so where messages cost next to
// nothing, data cut into single bytes would travel for free. A term then says how
// many messages it allows a rank: far more than usual, and at least the given number.
func LowerBound(p *coll.Program, m model.Model, messages int) (Bound, error) {
	var nodes []int
	for _, part := range slices.Backward(p.Parts()) {
		if part.Call.Nodes != nil {
			nodes = part.Call.Nodes
		}
	}
	var machine *model.Machine
	switch m := m.(type) {
	case model.LogGP:
		machine, nodes = m.Machine(), nil
	case *model.Machine:
		machine = m
		if nodes == nil {
			var err error
			if nodes, err = m.Place(p.Ranks()); err != nil {
				return nil, err
			}
		}
	case model.LogGOPSim:
		return nil, nil
	}
	var hardest Bound
	for _, part := range p.Parts() {
		call := &part.Call
		if call.Members().Size == 1 || call.Collective.HasData() && call.Bytes() == 0 {
			continue
		}
		var b Bound
		if hockney, ok := m.(model.Hockney); ok {
			b = onHockney(call, hockney)
		} else {
			b = onMachine(call, machine, nodes, max(messages, manyMessages, 8*p.Ranks()))
		}
		b = slices.DeleteFunc(b, func(t Term) bool { return t.Time <= 0 })
		slices.SortStableFunc(b, func(x, y Term) int { return cmp.Compare(y.Time, x.Time) })
		if b.Time() > hardest.Time() {
			hardest = b
		}
	}
	return hardest, nil
}

func onHockney(call *coll.Call, m model.Hockney) Bound {
	beta := float64(m.Beta)
	if m.Alpha == 0 {
		beta = roundedDown(m.Beta, call.DType)
	}
	rank := passage{"bandwidth", "a rank", crossing(call, alone(call)), m.Alpha, model.Unlimited}
	return Bound{spreading(call, m.Alpha, m.Alpha), rank.at(beta, 0), reducing(call, m.Gamma)}
}

func onMachine(call *coll.Call, m *model.Machine, nodes []int, messages int) Bound {
	homes := homesOf(call, nodes)
	fullest, distances := slices.Max(homes.sizes), []model.Distance{}
	if fullest > 1 {
		distances = append(distances, model.Socket, model.Node)
	}
	if len(homes.sizes) > 1 {
		distances = append(distances, model.Network)
	}
	gamma := m.Reduce
	if m.GPU != nil {
		gamma = min(gamma, m.GPU.Reduce)
	}
	near := cheapest(m, distances...)
	rank := passage{"bandwidth", "a rank", crossing(call, alone(call)), near.Lone(0), leastEagerLimit(m)}
	b := Bound{
		spreading(call, near.Lone(0), max(near.Overhead, near.Gap)),
		rank.tightened(rank.at(perByte(near), 1), nominal(near), messages, call.DType),
		reducing(call, gamma),
	}
	if len(homes.sizes) == 1 || nodes == nil {
		return b
	}
	far := cheapest(m, model.Network)
	cost, full := perByte(far)/float64(fullest), nominal(far)/float64(fullest)
	if nic := float64(cmp.Or(m.NIC.ByteGap, far.ByteGap)); m.Topology.Shape != model.Unshared && nic > 0 {
		rails := float64(max(1, m.NIC.Rails))
		full = max(full, nic/rails)
		if far.Overhead > 0 { // Links do not carry the first byte of a message, and each rank can send one every o.
			cost = max(cost, 1/(rails/nic+float64(fullest)/float64(far.Overhead)))
		}
	}
	if !call.Collective.HasData() {
		return append(b, Term{"network", far.Lone(0), "one message between two nodes"})
	}
	node := passage{"network", "a node", crossing(call, homes), far.Lone(0), rank.eager}
	network := node.tightened(node.at(cost, float64(fullest)), full, messages*fullest, call.DType)
	if fullest == 1 && network.Time <= b[1].Time { // it would say the same again
		return b
	}
	return append(b, network)
}

// cheapest returns the least of each parameter at the given distances, for any size and memory.
func cheapest(m *model.Machine, distances ...model.Distance) model.Piece {
	var least *model.Piece
	for _, d := range distances {
		tiers := []*model.Tier{m.Tiers.At(d)}
		if m.GPU != nil {
			tiers = append(tiers, m.GPU.Tiers.At(d))
		}
		for _, t := range tiers {
			for i := 0; t != nil && i < len(t.Pieces); i++ {
				p := t.Pieces[i]
				least = cmp.Or(least, &p)
				least.Latency = min(least.Latency, p.Latency)
				least.Overhead = min(least.Overhead, p.Overhead)
				least.Gap = min(least.Gap, p.Gap)
				least.ByteGap, least.ByteOverhead = min(least.ByteGap, p.ByteGap), min(least.ByteOverhead, p.ByteOverhead)
			}
		}
	}
	return *cmp.Or(least, &model.Piece{})
}

// nominal returns what a byte costs a rank in a long message.
func nominal(p model.Piece) float64 { return float64(max(p.ByteGap, p.ByteOverhead)) }

// perByte returns the least that a byte costs a rank, however the data is cut.
// A further message saves the price of its first byte and up to half a
// picosecond of rounding, but takes o of the CPU.
func perByte(p model.Piece) float64 {
	o := float64(p.Overhead)
	through := func(rate model.PerByte, fixed model.Time) float64 {
		if saved := float64(rate) + 0.5 - float64(fixed); saved > 0 {
			return float64(rate) * o / (o + saved)
		}
		return float64(rate)
	}
	return max(through(p.ByteGap, p.Gap), through(p.ByteOverhead, p.Overhead))
}

// roundedDown returns the least that a byte costs when each element's time is rounded on its own.
func roundedDown(rate model.PerByte, t coll.DType) float64 {
	return math.Floor(float64(rate)*float64(t.Size())) / float64(t.Size())
}

func duration(picoseconds float64) model.Time {
	return model.Time(min(picoseconds, float64(model.MaxTime)))
}

// spreading is the time of the best tree over the members, in which a message takes hop and
// a rank handles one every gap (Karp et al., "Optimal broadcast and summation in the LogP model").
func spreading(call *coll.Call, hop, gap model.Time) Term {
	if slices.Contains(call.Counts, 0) { // some members may then have no need of the others
		return Term{}
	}
	// Each arrival makes two more possible: from the rank it reaches, and its sender's next.
	// Both kinds come in ascending order, so the next is at the head of one of two queues.
	p := call.Members().Size
	arrivals := append(make([]model.Time, 0, p), hop)
	forwarded := 0
	repeated := 0
	for len(arrivals) < p-1 {
		if deeper, wider := arrivals[forwarded]+hop, arrivals[repeated]+gap; deeper < wider {
			arrivals, forwarded = append(arrivals, min(deeper, model.MaxTime)), forwarded+1
		} else {
			arrivals, repeated = append(arrivals, min(wider, model.MaxTime)), repeated+1
		}
	}
	return Term{"latency", arrivals[len(arrivals)-1],
		fmt.Sprintf("the best tree over %d ranks, if a message takes %v and a rank handles one every %v", p, hop, gap)}
}

// A passage is the bytes that some rank or node must send or receive.
type passage struct {
	name, who string
	bytes     float64
	hop       model.Time // of an empty message
	eager     int64      // longer messages may travel in parts
}

// mostParts is how many parts a rendezvous message can have: they double from 1/1024 of it.
const mostParts = 12

func leastEagerLimit(m *model.Machine) int64 {
	least := int64(model.Unlimited)
	for _, t := range slices.Concat(m.Tiers[:], cmp.Or(m.GPU, &model.GPU{}).Tiers[:]) {
		if t != nil {
			least = min(least, t.EagerLimit)
		}
	}
	return least
}

// at returns the time of one message, and of all but some free bytes at a cost for each.
func (p passage) at(cost, free float64) Term {
	if p.bytes == 0 {
		return Term{}
	}
	rate := "no cost"
	if cost > 0 {
		rate = units.Rate(1e12 / cost)
	}
	reason := fmt.Sprintf("%s must send or receive %s at %s, and a message takes %v",
		p.who, units.Volume(p.bytes), rate, p.hop)
	return Term{p.name, p.hop + duration(max(0, p.bytes-free)*cost), reason}
}

// tightened counts the free first bytes, if that gives a clearly longer time than a term that
// holds for any number of them. A message has an element at least, and cost is that of its other bytes.
func (p passage) tightened(general Term, cost float64, messages int, t coll.DType) Term {
	if cost == 0 {
		return general
	}
	elements := math.Ceil(p.bytes / float64(t.Size()))
	free := min(elements, float64(messages))
	parts := min(mostParts*free, math.Floor(p.bytes/(float64(p.eager)+1)))
	term := p.at(cost, (free+parts)*(1+0.5/cost)) // each message may also gain half a picosecond by rounding
	if float64(term.Time) <= 1.02*float64(general.Time) {
		return general
	}
	if free < elements {
		term.Reason += fmt.Sprintf("; the first byte of each is free, and %d messages are allowed for", messages)
	} else {
		term.Reason += "; the first byte of each is free"
	}
	return term
}

// reducing is the time of the reductions, if all members share them evenly.
func reducing(call *coll.Call, gamma model.PerByte) Term {
	p, cost := float64(call.Members().Size), roundedDown(gamma, call.DType)
	if !call.Collective.Reduces() || cost == 0 {
		return Term{}
	}
	operands := p
	if call.Collective == coll.Exscan { // nobody needs the last rank's
		operands--
	}
	bytes := float64(call.Bytes()) * (operands - 1) / p
	return Term{"reduction", duration(bytes * cost),
		fmt.Sprintf("a rank must reduce %s at %s", units.Volume(bytes), units.Rate(1e12/cost))}
}
