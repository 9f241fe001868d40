package verify_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/traces"
	"github.com/collsim/collsim/verify"
)

// agree has both judges rule on a schedule, and fails the test if they differ.
func agree(t *testing.T, s *coll.Schedule, random *rand.Rand) verdict {
	t.Helper()
	p := testkit.Must(s.Program())(t)
	report, want := check(t, p, verify.Options{}), judge(s, random)
	// A malformed schedule may deadlock before it comes to that, so any fault will do.
	kinds := map[verdict][]verify.Kind{
		stuck: {verify.Deadlock, verify.Unmatched}, racy: {verify.Race}, wrong: {verify.WrongResult, verify.Uninitialized},
	}[want]
	if report.OK() != (want == harmless) || kinds != nil && !slices.Contains(kinds, report.Faults[0].Kind) {
		var text strings.Builder
		_ = traces.WriteSchedule(&text, p) // a Builder never fails
		t.Fatalf("run on numbers the schedule is %s, but the verifier finds %v\n%s", want, report.Faults, &text)
	}
	return want
}

// wantEnough fails a test whose cases hardly reached one of the verdicts.
func wantEnough(t *testing.T, seen map[verdict]int, least int, verdicts ...verdict) {
	t.Helper()
	t.Log(seen)
	for _, v := range verdicts {
		if seen[v] < least {
			t.Errorf("only %d schedules were %s, want %d", seen[v], v, least)
		}
	}
}

func TestMutantsAreJudgedAsByAConcreteExecutor(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	registry := algos.Registry()
	seen := map[verdict]int{}
	var algorithms []*coll.Algorithm
	for _, kind := range []coll.Collective{
		coll.Allgather, coll.Allreduce, coll.Alltoall, coll.Barrier, coll.Bcast, coll.Gather, coll.Reduce, coll.ReduceScatter,
		coll.Scan,
	} {
		algorithms = append(algorithms, registry.Of(kind)...)
	}
	for mutants := 0; mutants < 6000; {
		p := smallProgram(algorithms[random.IntN(len(algorithms))], random)
		if p == nil {
			continue
		}
		if v := agree(t, testkit.Must(p.Schedule())(t), random); v != harmless {
			t.Fatalf("%v is %s before any mutation", p, v)
		}
		for range 20 {
			s := testkit.Must(p.Schedule())(t)
			for n := 1 + random.IntN(4)/3; n > 0; {
				if mutate(s, random) {
					n--
				}
			}
			seen[agree(t, s, random)]++
			mutants++
		}
	}
	wantEnough(t, seen, 300, harmless, malformed, stuck, racy, wrong)
}

// smallProgram draws a call of an algorithm. It returns nil for one that is unsupported, empty or long.
func smallProgram(alg *coll.Algorithm, random *rand.Rand) *coll.Program {
	kind := alg.Collective
	call := coll.Call{Collective: kind, Ranks: 2 + random.IntN(4), InPlace: kind.HasInPlace() && random.IntN(3) == 0}
	call.Root = random.IntN(call.Ranks)
	if kind.HasBlocks() {
		call.Count = 1 + random.IntN(2)
	} else if kind.HasData() {
		call.Count = 1 + random.IntN(9)
	}
	if kind.Reduces() && random.IntN(3) == 0 {
		call.Op = coll.Avg
	}
	if random.IntN(5) == 0 {
		call.Set = coll.ActiveSet{Start: call.Ranks, Stride: -1, Size: call.Ranks}
		call.Ranks, call.Root = call.Ranks+1, call.Root+1
	}
	if alg.UsesPlacement {
		call.Nodes = coll.BlockNodes(call.Ranks, 2)
	}
	settings := coll.Settings{}
	for _, param := range alg.Params {
		if len(param.Try) > 0 && random.IntN(2) == 0 {
			settings[param.Name] = param.Try[random.IntN(len(param.Try))]
		}
	}
	p, err := coll.Bind(alg, call, settings)
	if err != nil {
		return nil
	}
	if first, _ := p.Rank(call.Root); len(first.Ops) == 0 || len(first.Ops) > 20 {
		return nil
	}
	return p
}

// mutate makes one small change, and reports whether it found a place for it.
func mutate(s *coll.Schedule, random *rand.Rand) bool {
	rank := random.IntN(len(s.Programs))
	ops := s.Programs[rank].Ops
	if len(ops) == 0 {
		return false
	}
	i := random.IntN(len(ops))
	op := &ops[i]
	other := &ops[random.IntN(len(ops))]
	nudge := 2*random.IntN(2) - 1
	spans := slices.DeleteFunc([]*coll.Span{&op.Dst, &op.A, &op.B}, func(s *coll.Span) bool { return *s == coll.Span{} })
	var span *coll.Span
	if len(spans) > 0 {
		span = spans[random.IntN(len(spans))]
	}
	switch choice := random.IntN(18); {
	case choice <= 2 && len(op.After) > 0: // a wait is forgotten, or only for the start
		k := random.IntN(len(op.After))
		if choice > 0 {
			op.AfterStart = append(op.AfterStart, op.After[k])
		}
		op.After = slices.Delete(op.After, k, k+1)
	case choice == 3 && len(op.AfterStart) > 0:
		op.AfterStart = nil
	case choice == 4 && i > 0:
		op.After = append(op.After, random.IntN(i))
	case choice == 5 && op.Kind != coll.OpNop:
		*op = coll.Op{After: op.After, AfterStart: op.AfterStart}
	case choice == 6 && span != nil:
		span.Off += nudge
	case choice == 7 && span != nil:
		span.Len += nudge
	case choice == 8 && span != nil && !op.IsMessage():
		for _, s := range spans {
			s.Len--
		}
	case (choice == 9 || choice == 10) && span != nil && other.Dst.Len >= span.Len:
		span.Buf, span.Off = other.Dst.Buf, other.Dst.Off
	case choice == 11 && op.IsMessage():
		op.Peer = (op.Peer + 1 + random.IntN(len(s.Programs)-1)) % len(s.Programs)
	case choice == 12 && op.IsMessage():
		op.Tag++
	case choice == 13 && op.Kind == coll.OpSend:
		op.Buffered = !op.Buffered
	case choice == 14 && op.Kind == coll.OpReduce:
		op.A, op.B = op.B, op.A
	case choice == 15 && op.Kind == coll.OpDivide:
		op.N++
	case choice == 16 && op != other: // two operations change places
		op.After, other.After = other.After, op.After
		op.AfterStart, other.AfterStart = other.AfterStart, op.AfterStart
		*op, *other = *other, *op
	case choice == 17: // it is done again at the end
		again := *op
		again.After, again.AfterStart = []int{i, len(ops) - 1}, nil
		s.Programs[rank].Ops = append(s.Programs[rank].Ops, again)
	default:
		return false
	}
	return true
}

// Real algorithms order their accesses in few ways. These schedules compute
// nothing, and have any dependencies at all between accesses to a small scratch.
func TestRandomGraphsAreJudgedAsByAConcreteExecutor(t *testing.T) {
	random, seen := rand.New(rand.NewPCG(2, 2)), map[verdict]int{}
	for range 4000 {
		ranks, room := 2+random.IntN(2), 2+random.IntN(8)
		s := &coll.Schedule{Calls: []coll.Call{{Collective: coll.Bcast, Ranks: ranks}},
			Programs: make([]coll.RankProgram, ranks)}
		cell := func() coll.Span { return coll.Span{Buf: coll.ScratchBuffer.At(0), Off: random.IntN(room), Len: 1} }
		add := func(rank int, op coll.Op) {
			p := &s.Programs[rank]
			for i := range p.Ops {
				if roll := random.IntN(2 + len(p.Ops) - i); roll < 2 && (p.Ops[i].Kind != coll.OpSend || roll == 0) {
					op.After = append(op.After, i)
				} else if roll == 2 {
					op.AfterStart = append(op.AfterStart, i)
				}
			}
			p.Ops, p.Scratch = append(p.Ops, op), []coll.Scratch{{Len: room}}
		}
		var late []func()
		for range 3 + random.IntN(8) {
			from := random.IntN(ranks)
			to := random.IntN(ranks)
			tag := random.Int64N(2)
			if random.IntN(4) == 0 {
				add(from, coll.Op{Kind: coll.OpCopy, Dst: cell(), A: cell()})
				continue
			}
			add(from, coll.Op{Kind: coll.OpSend, Peer: to, Tag: tag, A: cell(), Buffered: random.IntN(4) == 0})
			late = append(late, func() { add(to, coll.Op{Kind: coll.OpRecv, Peer: from, Tag: tag, Dst: cell()}) })
			for len(late) > 0 && random.IntN(4) > 0 {
				late[0]()
				late = late[1:]
			}
		}
		for _, receive := range late {
			receive()
		}
		seen[agree(t, s, random)]++
	}
	wantEnough(t, seen, 300, harmless, stuck, racy)
}
