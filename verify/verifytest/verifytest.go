package verifytest

import (
	"testing"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/verify"
)

// Check sweeps an algorithm as `collsim verify` does, and fails the test with the
// smallest counterexample of each kind of fault. require names the kinds of
// warning that count as faults.
func Check(tb testing.TB, alg *coll.Algorithm, require ...verify.Kind) {
	tb.Helper()
	CheckSpace(tb, alg, verify.Space{}, verify.Options{Require: require})
}

// CheckSpace is like Check over a given space of calls.
func CheckSpace(tb testing.TB, alg *coll.Algorithm, space verify.Space, o verify.Options) {
	tb.Helper()
	all, err := verify.Sweep(tb.Context(), []*coll.Algorithm{alg}, space, o)
	if err != nil {
		tb.Error(err)
		return
	}
	c := all[0]
	for _, f := range c.Faults {
		tb.Errorf("%v: %v", alg, f)
	}
	if c.Cases == 0 {
		tb.Errorf("%v: no case was checked, so nothing is proved. %s", alg, c.Refusal)
	}
	tb.Logf("%v: %d cases checked, %d unsupported, %d skipped", alg, c.Cases, c.Unsupported, c.Skipped)
}
