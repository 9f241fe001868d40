package verifytest_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/verify"
	"github.com/collsim/collsim/verify/verifytest"
)

// recorder keeps the failures that would have gone to a test.
type recorder struct {
	testing.TB
	failures string
}

func (r *recorder) Error(args ...any)                 { r.failures += fmt.Sprintln(args...) }
func (r *recorder) Errorf(format string, args ...any) { r.Error(fmt.Sprintf(format, args...)) }

func TestCheck(t *testing.T) {
	ring := func(c coll.Comm, a coll.Args) {
		algos.ReduceScatterRing(c, a.Dst, a.SrcBlocks(c))
		if a.Op == coll.Avg {
			c.Divide(a.Dst, c.Size())
		}
	}
	for _, c := range []struct {
		alg     coll.Algorithm
		require []verify.Kind
		says    string
	}{
		{alg: coll.Algorithm{Run: ring}},
		{alg: coll.Algorithm{Run: ring}, require: []verify.Kind{verify.RankOrder}, says: "reduce_scatter mine: rank-order"},
		{alg: coll.Algorithm{Run: func(c coll.Comm, a coll.Args) {
			algos.ReduceScatterRing(c, a.Dst, a.SrcBlocks(c))
		}}, says: "-n 2 --count 1 --op avg"},
		{alg: coll.Algorithm{Run: ring, Supports: func(int, coll.Args) error {
			return errors.New("never")
		}}, says: "nothing is proved. never"},
		{says: "no Run function"},
	} {
		r := &recorder{TB: t}
		c.alg.Collective, c.alg.Name = coll.ReduceScatter, "mine"
		verifytest.Check(r, &c.alg, c.require...)
		if !strings.Contains(r.failures, c.says) || c.says == "" && r.failures != "" {
			t.Errorf("the failures are %q, want %q", r.failures, c.says)
		}
	}
}
