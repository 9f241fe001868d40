package coll

// A Symmetry claims that a call looks the same from many ranks, so that a few can be simulated
// in the place of all. The zero value claims nothing.
type Symmetry struct {
	// Period divides the team's size. Rank r+Period issues the operations of rank r, with the same
	// lengths, channels and classes, and with peers that are Period higher, counted round the team.
	Period int
	// Radix, if not 0, changes how ranks are counted: each digit of a rank in that base goes round by itself,
	// with no carry, as in a butterfly. For 2 that is exclusive or. The team's size is then a power of Radix times
	// a number up to Radix, and Period a power of it times a divisor of the next digit's range.
	Radix int
	// Uneven says that this holds only under [Comm.Padded], because its blocks or copies differ in length.
	// Without padding a rank then has the same messages, but some of them or of its copies are shorter, or empty.
	Uneven bool
	// Sent is the number of elements that all ranks together send in an uneven call.
	Sent int
	// Steady claims too that the algorithm's long loops go by [Comm.NextStep].
	Steady bool
}

// Padded reports whether the algorithm must make all of its blocks as long as the longest, even if they
// then leave their buffers. Only a call whose [Symmetry] is uneven is ever run so, and only for its time.
func (c Comm) Padded() bool { return c.view != nil && c.view.padded }

// NextStep returns step+1, in a loop that counts from 0 through laps of Size()-1 steps each. The steps
// of a lap, apart from its first and last, must all issue the same operations on blocks of equal length.
// To time a call whose [Symmetry] is steady, the simulator has it skip most of those.
func (c Comm) NextStep(step int) int {
	if c.view == nil || c.view.steps == 0 {
		return step + 1
	}
	return c.skipSteps(step)
}

// skipSteps spreads the steps that are kept evenly over each lap.
func (c Comm) skipSteps(step int) int {
	last, gaps := c.Size()-2, int(c.view.steps)-1
	at := step % (last + 1)
	if at == last || gaps >= last {
		return step + 1
	}
	kept := (at*gaps + last - 1) / last
	return step - at + (kept+1)*last/gaps
}

// Symmetry returns what the program's algorithm claims for its call. There is no claim for several calls,
// or where the call itself tells ranks apart by their counts, memory or membership. The error is a [*PanicError].
func (p *Program) Symmetry() (_ Symmetry, err error) {
	if !p.isOneCall() || p.stored != nil || p.fold != nil {
		return Symmetry{}, nil
	}
	part := &p.parts[0]
	call := &part.Call
	if part.Algorithm.Symmetry == nil || call.Set != (ActiveSet{}) || call.Counts != nil || call.MemoryRanks != nil {
		return Symmetry{}, nil
	}
	defer catch(-1, &err)
	return part.Algorithm.Symmetry(p.ranks, part.args(part.Layout.root)), nil
}

// A Fold is collsim's own regular form of a program with a symmetry.
type Fold struct {
	// Steps, if not 0, is how many steps of each lap [Comm.NextStep] keeps: 2 at least.
	Steps  int
	Padded bool
}

// Fold returns such a form of the program.
func (p *Program) Fold(f Fold) *Program {
	if f == (Fold{}) {
		return p
	}
	v := &view{size: int32(p.ranks), stride: 1, settings: settings{padded: f.Padded, steps: int32(f.Steps)}}
	return &Program{ranks: p.ranks, parts: p.parts, fold: v}
}
