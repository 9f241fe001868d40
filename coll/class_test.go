package coll_test

import (
	"slices"
	"testing"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/stream/packed"
)

type packedOp struct {
	kind  packed.Kind
	bytes int64
	tag   int64
	class coll.Class
}

// pack returns rank 0 of a short program without lanes, as the simulator reads it.
func pack(p *coll.Program) (all []packedOp, words int) {
	source := packed.Source{Channels: &packed.Channels{}}
	defer source.Close()
	ops := source.Open(p.Pack, 0).Ops
	words = len(ops)
	for len(ops) > 0 {
		op, size, rest := packed.Next(ops)
		all = append(all, packedOp{op.Kind(), size, source.Channels.Tag(op.Channel()), coll.PackedClass(ops)})
		ops = rest
	}
	return all, words
}

func TestBothFormsCarryAClass(t *testing.T) {
	class := coll.Class{Protocol: coll.LL128, Port: coll.PortAt(0), Worker: coll.OnBlock(coll.MaxClassIndex)}
	wantText(t, class, "ll128 port 0 block 254")
	p := bind(t, allreduce(2), func(c coll.Comm, a coll.Args) {
		own := c.Class(class).Shift(1).In(coll.Host)
		own.Wait(own.Channel(0).Send(0, a.Src), c.Recv(1, a.Dst))
		own.Reduce(a.Dst, a.Dst, a.Src)
		own.Copy(a.Dst, a.Src)
		own.Class(coll.Class{}).Divide(a.Dst, 2)
	})
	want := []packedOp{
		{packed.Send, 16, 1, class}, {packed.Recv, 16, 0, coll.Class{}}, {packed.Reduce, 16, 0, class},
		{packed.Copy, 16, 0, class}, {packed.Reduce, 16, 0, coll.Class{}},
	}
	got, words := pack(p)
	if !slices.Equal(got, want) || words != 3+1+3+3+1 {
		t.Errorf("got %v in %d words, want %v", got, words, want)
	}
	rank, err := p.Rank(0)
	if err != nil || len(rank.Ops) != len(want) || rank.Ops[0].Peer != 1 {
		t.Fatal(rank, err)
	}
	for i, op := range rank.Ops {
		if op.Class != want[i].class {
			t.Errorf("%v has the class %q, want %q", &op, op.Class, want[i].class)
		}
	}
}

func TestClassOutOfRange(t *testing.T) {
	for _, i := range []int{-1, coll.MaxClassIndex + 1} {
		_, err := bind(t, allreduce(1), func(coll.Comm, coll.Args) { coll.PortAt(i) }).Rank(0)
		wantError(t, err, "give 0 to 254")
	}
}
