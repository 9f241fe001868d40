package traces_test

import (
	"bytes"
	"io"
	"testing"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/traces"
)

func largeRing(b *testing.B) *coll.Program {
	ring := testkit.Must(algos.Registry().Find(coll.Allreduce, "ring"))(b)
	return testkit.Must(coll.Bind(ring, coll.Call{Collective: coll.Allreduce, Ranks: 64, Count: 1 << 18}, nil))(b)
}

func BenchmarkWriteSchedule(b *testing.B) {
	p := largeRing(b)
	for b.Loop() {
		if err := traces.WriteSchedule(io.Discard, p); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkReadSchedule(b *testing.B) {
	var text bytes.Buffer
	if err := traces.WriteSchedule(&text, largeRing(b)); err != nil {
		b.Fatal(err)
	}
	b.SetBytes(int64(text.Len()))
	for b.Loop() {
		testkit.Must(traces.ReadSchedule(bytes.NewReader(text.Bytes()), "ring.json"))(b)
	}
}
