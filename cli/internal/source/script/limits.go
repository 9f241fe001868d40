package script

import (
	"fmt"
	"runtime"
	"runtime/metrics"
	"time"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/collsim/collsim/cli/internal/source/script/frugal"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/internal/estimate"
	"github.com/collsim/collsim/internal/stream/probe"
)

// The limits of one rank's run; docs/limits.md lists them for users.
const (
	maxIdleSteps = 5e6             // of the interpreter, between two operations
	maxIdleTime  = 3 * time.Second // the same for slow steps; below the verifier's own, which knows no line
	stepsPerOp   = 100             // bounds all steps, by the most operations
	maxGrowth    = 512 << 20       // bytes
	maxItems     = estimate.RankOps + 2
	maxBits      = 1 << 16
	maxCallDepth = 1000
	maxLaneDepth = 64
)

const (
	// stride is the steps between checkpoints. A list can double every six.
	stride = 12
	// pause is the time between looks at the heap, which a short run never takes.
	pause = 5 * time.Millisecond
)

func init() { frugal.Restore() }

// A meter holds a run to its limits.
type meter struct {
	ranks            int
	steps, stepsAtOp int64
	ops, maxOps      int64
	idle             time.Duration
	looked           time.Duration // since epoch; 0 before the first checkpoint
	base             int64         // the smallest heap seen; 0 before the first look
}

// newMeter allows far more operations than a sound algorithm needs for the call,
// so that a loop in a small one is stopped soon. Large ones meet the back ends' own limit first.
func newMeter(ranks int, a *coll.Args) meter {
	return meter{ranks: ranks, maxOps: int64(min(1<<19+64*ranks+8*max(a.Src.Len, a.Dst.Len, a.Count), maxItems))}
}

var epoch = time.Now()

// operated notes that the script has issued an operation.
func (m *meter) operated() {
	m.ops++
	m.stepsAtOp = m.steps
	m.idle = 0
}

func (t *thread) checkpoint() {
	t.SetMaxExecutionSteps(t.Steps + stride)
	if t.run.stalled.Load() != 0 {
		t.run.stalled.Store(0)
	}
	err := t.run.advance()
	if t.CallStackDepth() > maxCallDepth {
		err = fmt.Errorf("functions call each other more than %d deep: end the recursion", maxCallDepth)
	}
	if t.run.log != nil && !t.run.log.Spend(1) { // a stride takes about as long as an operation
		err = probe.ErrCostly
	}
	if err != nil {
		panic(&coll.PanicError{Rank: t.run.rank, Value: err, Site: lines("", t.CallStack())})
	}
}

func (m *meter) advance() error {
	m.steps += stride
	switch {
	case m.steps-m.stepsAtOp > maxIdleSteps:
		return fmt.Errorf("the script takes %s steps without an operation: %w", units.Count(maxIdleSteps), coll.ErrEndless)
	case m.ops > m.maxOps:
		return fmt.Errorf("the script issues more than %s operations: %w", units.Count(float64(m.maxOps)), coll.ErrEndless)
	case m.steps > stepsPerOp*m.maxOps:
		return fmt.Errorf("the script takes more than %s steps: %w", units.Count(float64(stepsPerOp*m.maxOps)),
			coll.ErrEndless)
	case m.steps-m.stepsAtOp < 4*stride && m.steps%(4*stride) != 0:
		return nil // reading the clock would be much of a busy script's time
	}
	now := time.Since(epoch)
	if m.looked == 0 {
		m.looked = now
	}
	if now-m.looked < pause {
		return nil
	}
	// A long gap may be a turn of other ranks, or a suspended process.
	m.idle, m.looked = m.idle+min(now-m.looked, time.Second), now
	if m.idle > maxIdleTime {
		return fmt.Errorf("the script computes for %v without an operation: %w", maxIdleTime, coll.ErrEndless)
	}
	return m.checkHeap()
}

// checkHeap limits how much the heap grows during the run. Go does not tell whose
// that memory is, so the limit leaves room for what a back end keeps of each rank and operation.
func (m *meter) checkHeap() error {
	heap := heapBytes()
	if m.base == 0 || heap < m.base {
		m.base = heap
	}
	allowed := maxGrowth + float64(m.ranks)*(64<<10)
	if m.ops > 0 {
		allowed += maxGrowth + float64(m.ranks)*256*float64(m.ops)
	}
	if float64(heap-m.base) > allowed {
		runtime.GC()
		if float64(heapBytes()-m.base) > allowed*0.75 {
			return fmt.Errorf("the script takes more than %s of memory: %w", units.Volume(allowed*0.75), coll.ErrEndless)
		}
	}
	return nil
}

func heapBytes() int64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}

// factorName is a name that no script can spell.
const factorName = "*"

// guardProducts wraps the right side of every product in a factor. One step such
// as [0] * a.count could otherwise exhaust memory before any checkpoint.
func guardProducts(file *syntax.File) {
	var sides []*syntax.Expr
	syntax.Walk(file, func(n syntax.Node) bool {
		if e, ok := n.(*syntax.BinaryExpr); ok && e.Op == syntax.STAR {
			sides = append(sides, &e.Y)
		} else if s, ok := n.(*syntax.AssignStmt); ok && s.Op == syntax.STAR_EQ {
			sides = append(sides, &s.RHS)
		} else if loop, ok := n.(*syntax.WhileStmt); ok {
			switch loop.Cond.(type) {
			case *syntax.Ident, *syntax.Literal: // "while True" has no line of its own, but a call does
				sides = append(sides, &loop.Cond)
			}
		}
		return true
	})
	for _, side := range sides {
		start, end := (*side).Span()
		*side = &syntax.CallExpr{Fn: &syntax.Ident{NamePos: start, Name: factorName}, Lparen: start,
			Args: []syntax.Expr{*side}, Rparen: end}
	}
}

// A factor multiplies like its value, unless the product is too large.
type factor struct{ starlark.Value }

func (f factor) Binary(op syntax.Token, other starlark.Value, _ starlark.Side) (starlark.Value, error) {
	for _, pair := range [2][2]starlark.Value{{f.Value, other}, {other, f.Value}} {
		n, ok := pair[0].(starlark.Int)
		if !ok {
			continue
		}
		times, fits := n.Int64()
		if !fits && n.BigInt().BitLen() > maxBits {
			return nil, fmt.Errorf("a factor has more than %d bits: keep numbers smaller", maxBits)
		}
		if items := starlark.Len(pair[1]); items > 0 && times > maxItems/int64(items) {
			return nil, fmt.Errorf("%d copies of a %s take too much memory: a script needs no item for each element, only spans",
				times, pair[1].Type())
		}
	}
	return starlark.Binary(op, other, f.Value)
}

// guardedRange is Starlark's range, except that a long one cannot be made into a list.
func guardedRange(in arguments) starlark.Value {
	v := must(starlark.Universe["range"].(*starlark.Builtin).CallInternal(&in.thread.Thread, in.values, nil))
	if n := starlark.Len(v); n >= 0 && n <= maxItems {
		return v
	}
	return &longRange{v.(starlark.Iterable), lines("", in.thread.CallStack()), in.thread.run.rank}
}

// A longRange hides its length, and fails once more items are drawn than a rank may have operations.
type longRange struct {
	starlark.Iterable
	site string
	rank int
}

func (*longRange) Type() string { return "long range" }

func (r *longRange) Iterate() starlark.Iterator { return &longIterator{r.Iterable.Iterate(), r, 0} }

type longIterator struct {
	starlark.Iterator
	of    *longRange
	drawn int
}

func (it *longIterator) Next(v *starlark.Value) bool {
	it.drawn++
	if it.drawn > maxItems {
		panic(&coll.PanicError{Rank: it.of.rank, Site: it.of.site,
			Value: fmt.Errorf("the script goes through more than %s numbers of %v: %w", units.Count(maxItems), it.of,
				coll.ErrEndless)})
	}
	return it.Iterator.Next(v)
}
