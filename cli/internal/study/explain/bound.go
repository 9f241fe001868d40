package explain

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/internal/fabric"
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
	if _, ok := m.(model.LogGOPSim); ok {
		return nil, nil
	}
	f, err := fabric.For(p, m)
	if err != nil {
		return nil, err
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
			b = onFabric(call, f, f.Kernel(p), max(messages, manyMessages, 8*p.Ranks()))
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

func onFabric(call *coll.Call, f *fabric.Fabric, kernel *model.Kernel, messages int) Bound {
	homes := homesOf(call, f.Nodes)
	fullest := slices.Max(homes.sizes)
	var paths []*fabric.Path // between two members
	eager := int64(model.Unlimited)
	for distance, path := range f.Priced {
		eager = min(eager, path.EagerLimit)
		if f.Levels[distance].Count > 0 && fullest > 1 {
			paths = append(paths, withKernels(f, kernel, path)...)
		}
	}
	between := withKernels(f, kernel, f.BetweenNodes()...)
	if len(homes.sizes) > 1 {
		paths = append(paths, between...)
	}
	gamma := f.Machine.Reduce * model.PerByte(f.Machine.WorkBySize.Least())
	if gpu := f.Machine.GPU; gpu != nil {
		gamma = min(gamma, gpu.Reduce)
	}
	if kernel != nil { // any number of blocks may reduce at once
		gamma = 0
	}
	near, ways := fabric.Cheapest(paths...), waysOver(f, paths)
	gap := near.Overhead
	if ways.ports == 1 {
		gap = max(gap, near.Gap)
	}
	rank := passage{"bandwidth", "a rank", crossing(call, alone(call)), near.Lone(0), eager}
	if kernel != nil && kernel.Switch != (model.Transfer{}) && call.Collective == coll.Allreduce {
		rank.bytes = float64(call.Bytes()) // the switch takes a rank's data once, and returns the result once
	}
	b := Bound{
		spreading(call, near.Lone(0), gap),
		rank.tightened(rank.at(ways.least, ways.ports), ways.nominal, messages, call.DType),
		reducing(call, gamma),
		taking(call, paths),
	}
	if len(homes.sizes) == 1 || f.Uniform {
		return b
	}
	far, ways := fabric.Cheapest(between...), waysOver(f, between)
	if !call.Collective.HasData() {
		return append(b, Term{"network", far.Lone(0), "one message between two nodes"})
	}
	ranks, links := float64(fullest), float64(f.NodeByteGap())
	cost, full := ways.least/ranks, max(ways.nominal/ranks, links)
	// Links do not carry the first byte of a message, and each rank can send one every o.
	if links > 0 && far.Overhead > 0 {
		cost = max(cost, 1/(1/links+ranks/float64(far.Overhead)))
	}
	node := passage{"network", "a node", crossing(call, homes), far.Lone(0), eager}
	network := node.tightened(node.at(cost, ranks*ways.ports), full, messages*fullest, call.DType)
	if fullest == 1 && network.Time <= b[1].Time { // it would say the same again
		return b
	}
	return append(b, network)
}

// withKernels adds to some paths those that the messages of a kernel take in their place.
func withKernels(f *fabric.Fabric, kernel *model.Kernel, paths ...*fabric.Path) []*fabric.Path {
	all := slices.Clone(paths)
	for _, p := range paths {
		for protocol := coll.LL; kernel != nil && protocol < fabric.Protocols; protocol++ {
			if own := f.KernelPath(p.Distance(), protocol); own.Pieces != nil {
				all = append(all, &own)
			}
		}
	}
	return all
}

// ways is what a rank can move if it uses all ports at once.
type ways struct {
	ports float64
	// What a byte costs in long messages, and at least, however the data is cut.
	nominal, least float64
}

// waysOver returns the ways of a rank whose messages take some paths.
func waysOver(f *fabric.Fabric, paths []*fabric.Path) (w ways) {
	cpu := fabric.Cheapest(paths...)
	// A further message saves the price of its first byte and up to half a
	// picosecond of rounding, but takes o of the CPU.
	through := func(rate model.PerByte, fixed model.Time) float64 {
		o := float64(cpu.Overhead)
		if saved := float64(rate) + 0.5 - float64(fixed); saved > 0 {
			return float64(rate) * o / (o + saved)
		}
		return float64(rate)
	}
	var nominalRate, mostRate float64
	for _, carried := range f.ByPort(paths) {
		if carried != nil {
			p := fabric.Cheapest(carried...)
			w.ports++
			nominalRate += 1 / float64(p.ByteGap)
			mostRate += 1 / through(p.ByteGap, p.Gap)
		}
	}
	if w.ports == 0 { // the machine cannot price any of them
		return w
	}
	w.nominal = max(1/nominalRate, float64(cpu.ByteOverhead))
	w.least = max(1/mostRate, through(cpu.ByteOverhead, cpu.Overhead))
	return w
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

// taking is the time of a CPU for what its rank must receive. It is for collectives whose crossing is into a rank.
func taking(call *coll.Call, paths []*fabric.Path) Term {
	outward := []coll.Collective{coll.Scatter, coll.ReduceScatter}
	if call.Counts != nil || slices.Contains(outward, call.Collective) || paths == nil {
		return Term{}
	}
	cost := math.Inf(1)
	for _, p := range paths {
		if p.Pieces != nil {
			cost = min(cost, float64(p.LeastTaking()))
		}
	}
	if cost == 0 || math.IsInf(cost, 1) {
		return Term{}
	}
	bytes := crossing(call, alone(call))
	return Term{"copies", duration(bytes * cost),
		fmt.Sprintf("a rank's CPU must take in %s at %s", units.Volume(bytes), units.Rate(1e12/cost))}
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
