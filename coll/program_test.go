package coll_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
)

var errOdd = errors.New("it needs an even team")

func tunable() *coll.Algorithm {
	return &coll.Algorithm{
		Collective: coll.Allreduce, Name: "tunable", Aliases: []string{"other"}, Run: idle,
		Params: []coll.Param{
			{Name: "radix", Default: 4, Min: 2, Derive: func(_ int, nodes *coll.Placement) int { return nodes.Nodes() }},
			{Name: "fast", Max: 1},
			{Name: "order", Choices: []string{"up", "down"}},
		},
		Supports: func(ranks int, _ coll.Args) error { return map[int]error{1: errOdd}[ranks%2] },
	}
}

func TestParseParam(t *testing.T) {
	params := tunable().Params
	radix := &params[0]
	fast := &params[1]
	order := &params[2]
	for _, c := range []struct {
		param      *coll.Param
		text, want string
	}{{radix, " 64K", "65536"}, {radix, "INF", "inf"}, {fast, "true", "1"}, {fast, "false", "0"},
		{order, "Down", "down"}} {
		wantText(t, c.param.Format(testkit.Must(c.param.Parse(c.text))(t)), c.want)
	}
	for _, c := range []struct {
		param      *coll.Param
		text, part string
	}{{radix, "1", "give 2 or more"}, {radix, "many", "radix takes 2 or more"}, {fast, "2", "give 0 or 1"},
		{order, "dwn", `did you mean "down"`}} {
		_, err := c.param.Parse(c.text)
		wantError(t, err, c.part)
	}
}

func TestBindResolvesParams(t *testing.T) {
	placed := allreduce(6)
	placed.Nodes = coll.BlockNodes(6, 2)
	for _, c := range []struct {
		call     coll.Call
		settings coll.Settings
		want     string
	}{
		{allreduce(6), nil, "[4 false up allreduce tunable -n 6 --count 4]"},
		{placed, coll.Settings{"order": 1, "fast": 1},
			"[3 true down allreduce tunable -n 6 --count 4 --ppn 2 -p fast=1 -p order=down]"},
		{placed, coll.Settings{"radix": 5}, "[5 false up allreduce tunable -n 6 --count 4 --ppn 2 -p radix=5]"},
	} {
		p := testkit.Must(coll.Bind(tunable(), c.call, c.settings))(t)
		params := p.Parts()[0].Params
		wantText(t, []any{params.Int("radix"), params.Bool("fast"), params.Text("order"), p}, c.want)
	}
}

func TestBindErrors(t *testing.T) {
	try := func(alg *coll.Algorithm, call coll.Call, settings coll.Settings) error {
		_, err := coll.Bind(alg, call, settings)
		return err
	}
	wantError(t, try(tunable(), allreduce(2), coll.Settings{"radx": 2}), `did you mean "radix"`)
	wantError(t, try(tunable(), allreduce(2), coll.Settings{"order": 2}), "give up, down")
	wantError(t, try(tunable(), allreduce(0), nil), "a team of 0 ranks")
	wantError(t, try(tunable(), coll.Call{Collective: coll.Bcast, Ranks: 2}, nil), "cannot compute bcast")
	wantError(t, try(nil, allreduce(2), nil), "no Run function")

	err := try(tunable(), allreduce(3), nil)
	if _, ok := errors.AsType[*coll.UnsupportedError](err); !ok || !errors.Is(err, errOdd) {
		t.Errorf("got %v, want the algorithm's refusal", err)
	}
	lopsided := coll.Call{Collective: coll.Alltoallv, Ranks: 2, Counts: []int{1, 2, 3, 4}, InPlace: true}
	wantError(t, try(&coll.Algorithm{Collective: coll.Alltoallv, Name: "any", Run: idle}, lopsided, nil),
		"must exchange equal counts")

	careless := tunable()
	careless.Supports = func(_ int, a coll.Args) error { a.Params.Int("nothing"); return nil }
	wantError(t, try(careless, allreduce(2), nil), `the parameter "nothing", which it does not declare`)
}

func TestRegistry(t *testing.T) {
	var r coll.Registry
	if err := r.Add(
		&coll.Algorithm{Collective: coll.Bcast, Name: "tunable", Run: idle}, tunable(),
		&coll.Algorithm{Collective: coll.Allreduce, Name: "secret", Hidden: true, Run: idle},
	); err != nil {
		t.Fatal(err)
	}
	wantText(t, r.All(), "[allreduce tunable allreduce secret bcast tunable]")
	wantText(t, r.Of(coll.Allreduce), "[allreduce tunable]")
	wantText(t, testkit.Must(r.Find(coll.Allreduce, "other"))(t), "allreduce tunable")
	wantText(t, testkit.Must(r.Find(coll.Allreduce, "secret"))(t), "allreduce secret")
	_, err := r.Find(coll.Allreduce, "tuneable")
	wantError(t, err, `did you mean "tunable"? (known: tunable)`)

	for part, alg := range map[string]*coll.Algorithm{
		"other is registered twice": {Collective: coll.Allreduce, Name: "other", Run: idle},
		"cannot name an algorithm":  {Name: "a:b", Run: idle},
		"no Run function":           {Name: "a"},
		"unknown collective":        {Collective: 99, Name: "a", Run: idle},
		"parameter k is 0":          {Name: "a", Run: idle, Params: []coll.Param{{Name: "k", Min: 2}}},
		"parameter k is 9":          {Name: "a", Run: idle, Params: []coll.Param{{Name: "k", Max: 4, Try: []int{9}}}},
	} {
		wantError(t, r.Add(alg), part)
	}
}

func TestTogetherKeepsCallsApart(t *testing.T) {
	toNext := func(c coll.Comm, a coll.Args) { c.Wait(c.Send((c.Rank()+1)%c.Size(), a.Src)) }
	odd := allreduce(4)
	odd.Set = coll.ActiveSet{Start: 1, Stride: 2, Size: 2}
	whole := bind(t, allreduce(4), toNext)
	both := testkit.Must(coll.Together(whole, bind(t, odd, toNext)))(t)
	sends := func(rank int) (all []coll.Op) {
		for _, op := range testkit.Must(both.Rank(rank))(t).Ops {
			if op.Kind == coll.OpSend {
				all = append(all, op)
			}
		}
		return all
	}
	one, two := sends(1), sends(2)
	if len(one) != 2 || len(two) != 1 {
		t.Fatalf("ranks 1 and 2 send %v and %v", one, two)
	}
	wantText(t, []any{one[0].Peer, one[0].A, one[1].Peer, one[1].A, one[1].After}, "[2 src[0:4] 3 src1[0:4] []]")
	if one[0].Tag == one[1].Tag || one[0].Tag != two[0].Tag {
		t.Errorf("the tags are %d and %d on rank 1, and %d on rank 2: want one for each call", one[0].Tag, one[1].Tag,
			two[0].Tag)
	}

	wide := allreduce(4)
	wide.DType = coll.Int64
	for part, programs := range map[string][]*coll.Program{
		"at least one":      nil,
		"on 4 and on 3":     {whole, bind(t, allreduce(3), idle)},
		"the same dtype":    {whole, bind(t, wide, idle)},
		"a stored schedule": {whole, testkit.Must(testkit.Must(whole.Schedule())(t).Program())(t)},
	} {
		_, err := coll.Together(programs...)
		wantError(t, err, part)
	}
}

func TestInvalidSchedules(t *testing.T) {
	alone := func(op coll.Op) []coll.RankProgram { return []coll.RankProgram{{Ops: []coll.Op{{}, op}}} }
	for part, s := range map[string]coll.Schedule{
		"programs for 0 ranks":             {},
		"for 2 ranks but has 1 programs":   {Calls: []coll.Call{allreduce(2)}, Programs: alone(coll.Op{})},
		"-1 elements of scratch":           {Programs: []coll.RankProgram{{Scratch: []coll.Scratch{{Len: -1}}}}},
		"rank 0, op 1: it depends on op 1": {Programs: alone(coll.Op{After: []int{1}})},
		"it depends on op -1":              {Programs: alone(coll.Op{AfterStart: []int{-1}})},
		"its kind is unknown":              {Programs: alone(coll.Op{Kind: 99})},
		"peer 1 is not in the team":        {Programs: alone(coll.Op{Kind: coll.OpRecv, Peer: 1})},
		"there are no wildcards":           {Programs: alone(coll.Op{Kind: coll.OpRecv, Tag: -1})},
		"negative duration":                {Programs: alone(coll.Op{Kind: coll.OpCalc, N: -1})},
		"it divides by 0":                  {Programs: alone(coll.Op{Kind: coll.OpDivide})},
	} {
		_, err := s.Program()
		wantError(t, err, part)
	}
}

func TestPreviousFollowsKindPeerAndTag(t *testing.T) {
	send := coll.Op{Kind: coll.OpSend}
	p := coll.RankProgram{Ops: []coll.Op{send, {Kind: coll.OpRecv}, {Kind: coll.OpSend, Peer: 1},
		{Kind: coll.OpSend, Tag: 1}, {}, {}, send, send}}
	wantText(t, p.Previous(), "[-1 -1 -1 -1 -1 -1 0 6]")
}

func TestEachRankRunsJustItsCallsInOrder(t *testing.T) {
	const ranks = 40
	copier := &coll.Algorithm{Collective: coll.Allreduce, Name: "copier", Run: func(c coll.Comm, a coll.Args) {
		c.Copy(a.Dst, a.Src)
	}}
	random := rand.New(rand.NewPCG(1, 2))
	var programs []*coll.Program
	want := make([][]int, ranks)
	for len(programs) < 300 {
		set := coll.ActiveSet{Start: random.IntN(ranks), Stride: random.IntN(15) - 7, Size: 1 + random.IntN(8)}
		call := coll.Call{Collective: coll.Allreduce, Ranks: ranks, Count: 1, Set: set}
		if call.Validate() != nil {
			continue
		}
		for member := range set.Size {
			want[set.Rank(member)] = append(want[set.Rank(member)], len(programs))
		}
		programs = append(programs, testkit.Must(coll.Bind(copier, call, nil))(t))
	}
	all := testkit.Must(coll.Together(programs...))(t)
	for rank := range ranks {
		var got []int
		for _, op := range testkit.Must(all.Rank(rank))(t).Ops {
			if op.Kind == coll.OpCopy {
				got = append(got, op.Dst.Buf.Index())
			}
		}
		if !slices.Equal(got, want[rank]) {
			t.Errorf("rank %d runs the calls %v, want %v", rank, got, want[rank])
		}
	}
}

func TestTheRecorderCountsLanesThatRunAtOnce(t *testing.T) {
	nested := &coll.Algorithm{Collective: coll.Barrier, Name: "nested", Run: func(c coll.Comm, _ coll.Args) {
		if c.Rank() == 0 {
			c.Window(10, 3, func(c coll.Comm, _ int) { c.Lanes(func(coll.Comm) {}, func(coll.Comm) {}) })
			c.Window(4, 100, func(coll.Comm, int) {})
		}
	}}
	p := testkit.Must(coll.Bind(nested, coll.Call{Collective: coll.Barrier, Ranks: 2}, nil))(t)
	r := coll.Recorder{Visit: func(*coll.Op) {}}
	for rank, want := range []int{9, 0} {
		if err := r.Record(p, rank); err != nil || r.Lanes != want {
			t.Errorf("rank %d has %d lanes, want %d; %v", rank, r.Lanes, want, err)
		}
	}
}
