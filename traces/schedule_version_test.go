package traces_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
)

// savesOnce copies its buffer to scratch in the first call, and back in later ones.
var savesOnce = &coll.Algorithm{Collective: coll.Bcast, Name: "saves_once", Run: func(c coll.Comm, a coll.Args) {
	c.Scratch(1 + a.Repeat)
	saved := c.Scratch(a.Count)
	if c.Rank() == 0 && a.Repeat == 0 {
		c.Copy(saved, a.Dst)
	} else if c.Rank() == 0 {
		c.Copy(a.Dst, saved)
	}
}}

// version2Programs returns programs that each need one field of version 2.
func version2Programs(t *testing.T) []*coll.Program {
	bind := func(alg *coll.Algorithm, call coll.Call) *coll.Program {
		call.Collective, call.Ranks = alg.Collective, 2
		return testkit.Must(coll.Bind(alg, call, nil))(t)
	}
	idle := func(kind coll.Collective) *coll.Algorithm {
		return &coll.Algorithm{Collective: kind, Name: "idle", Run: func(coll.Comm, coll.Args) {}}
	}
	longer := idle(coll.Barrier)
	longer.LongerReceives = true
	return []*coll.Program{
		bind(savesOnce, coll.Call{Count: 3}),
		bind(idle(coll.Allgatherv), coll.Call{Counts: []int{1, 2}, Displs: []int{5, 0}}),
		bind(idle(coll.ReduceScatter), coll.Call{Count: 2, InPlace: true, MPILayout: true}),
		bind(longer, coll.Call{}),
		bind(bruck, coll.Call{Count: 2}),
		bind(&coll.Algorithm{Collective: coll.Allreduce, Name: "classed", Run: func(c coll.Comm, a coll.Args) {
			c.Class(coll.Class{Protocol: coll.LL, Port: coll.PortAt(0), Worker: coll.OnBlock(3)}).Copy(a.Dst, a.Src)
		}}, coll.Call{Count: 1}),
	}
}

func TestOnlyNewFieldsNeedVersion2(t *testing.T) {
	for _, p := range version2Programs(t) {
		text := write(t, p)
		back := read(t, text)
		if !strings.Contains(text, `"version":2`) || write(t, back) != text {
			t.Errorf("%v: want version 2, and the same text from a second write:\n%s", p, text)
		}
		if !reflect.DeepEqual(back.Parts()[0].Call, p.Parts()[0].Call) || back.LongerReceives() != p.LongerReceives() {
			t.Errorf("%v comes back as %v from\n%s", p, back, text)
		}
	}
	for _, p := range programs(t, testkit.Must(algos.Registry().Find(coll.Allreduce, "ring"))(t)) {
		if text := write(t, p); !strings.Contains(text, `"version":1`) || read(t, text).Stored().Starts() != 1 {
			t.Errorf("%v: want version 1 and one start, got %.80s", p, text)
		}
	}
}

func TestFileHoldsASecondCallThatDiffers(t *testing.T) {
	s := read(t, write(t, version2Programs(t)[0])).Stored()
	first, firstSource := s.Start(0)
	later, laterSource := s.Start(7)
	if s.Starts() != 2 || first[0].Ops[0].Dst != later[0].Ops[0].A || later[0].Ops[0].Dst.Buf != coll.DstBuffer.At(0) {
		t.Errorf("want a copy to scratch and one back from the same place, got %v and %v", first, later)
	}
	if got := firstSource.Where(0, 0) + " " + laterSource.Where(0, 0); got != "s.json:4 s.json:6" {
		t.Errorf("the two copies are at %s", got)
	}
}
