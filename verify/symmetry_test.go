package verify_test

import (
	"testing"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/verify"
)

func TestAClaimOfSymmetryIsChecked(t *testing.T) {
	for _, c := range []struct {
		name   string
		count  int
		claim  coll.Symmetry
		phrase string
	}{
		{"allreduce ring", 12, coll.Symmetry{Period: 1}, ""},
		{"allreduce ring", 13, coll.Symmetry{Period: 2, Uneven: true, Sent: 130}, ""},
		{"allreduce ring", 13, coll.Symmetry{Period: 1}, "rank 1 does not do what rank 0 does"},
		{"allreduce ring", 12, coll.Symmetry{Period: 4}, "does not divide the team of 6"},
		{"allreduce ring", 13, coll.Symmetry{Period: 1, Uneven: true, Sent: 131}, "send 130 elements in all"},
		{"allreduce knomial", 12, coll.Symmetry{Period: 1, Radix: 2}, "in radix 2, but those do not fit the digits"},
		{"allreduce knomial", 12, coll.Symmetry{Period: 1, Radix: -1}, "do not fit the digits"},
		{"allreduce ring", 12, coll.Symmetry{Period: 1, Radix: 3}, "rank 1 does not do what rank 0 does"},
		{"allreduce dbt", 12, coll.Symmetry{Period: 3}, "rank 3 does not do what rank 0 does"},
		{"allreduce dbt", 12, coll.Symmetry{Period: 1, Uneven: true}, "with padded blocks rank 1"},
	} {
		alg := find(t, c.name)
		alg.Symmetry = func(int, coll.Args) coll.Symmetry { return c.claim }
		faults := check(t, bind(t, alg, coll.Call{Ranks: 6, Count: c.count}, nil), verify.Options{}).Faults
		if c.phrase == "" {
			expect(t, faults, "")
		} else {
			expect(t, faults, "symmetry", c.phrase)
		}
	}
}

func TestAButterflyIsSymmetricOnlyInItsOwnRadix(t *testing.T) {
	for radix, phrase := range map[int]string{4: "", 2: "in radix 2, but rank 1 does not", 0: "rank 1 does not"} {
		alg := find(t, "allreduce knomial")
		alg.Symmetry = func(int, coll.Args) coll.Symmetry { return coll.Symmetry{Period: 1, Radix: radix} }
		p := bind(t, alg, coll.Call{Ranks: 32, Count: 5}, coll.Settings{"radix": 4})
		if faults := check(t, p, verify.Options{}).Faults; phrase == "" {
			expect(t, faults, "")
		} else {
			expect(t, faults, "symmetry", phrase)
		}
	}
}

func TestPaddingMayOnlyLengthenMessages(t *testing.T) {
	alg := find(t, "allreduce ring")
	run := alg.Run
	alg.Run = func(c coll.Comm, a coll.Args) {
		if !c.Padded() {
			run(c, a)
		}
	}
	faults := check(t, bind(t, alg, coll.Call{Ranks: 6, Count: 13}, nil), verify.Options{}).Faults
	expect(t, faults, "symmetry", "padding does more than lengthen")
}
