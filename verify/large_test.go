package verify_test

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/verify"
)

// From a million operations on, later calls and the symmetry are checked beside the first call.
func TestALargeCallIsCheckedLikeASmallOne(t *testing.T) {
	const ranks = 460
	var over atomic.Bool
	defer over.Store(true)
	for kind, spoil := range map[verify.Kind]func(alg *coll.Algorithm){
		"": func(*coll.Algorithm) {},
		verify.Symmetry: func(alg *coll.Algorithm) {
			alg.Symmetry = func(int, coll.Args) coll.Symmetry { return coll.Symmetry{Period: 1} }
		},
		verify.WrongResult: func(alg *coll.Algorithm) {
			inLaterCall(alg, func(c coll.Comm, a coll.Args) { c.Copy(a.Dst.First(1), a.Src.First(1)) })
		},
		verify.Timeout: func(alg *coll.Algorithm) {
			inLaterCall(alg, func(coll.Comm, coll.Args) {
				for !over.Load() {
					time.Sleep(time.Millisecond)
				}
			})
		},
	} {
		alg := find(t, "allreduce ring")
		spoil(alg)
		options := verify.Options{}
		if kind == verify.Timeout {
			options.Timeout = time.Second
		}
		p := bind(t, alg, coll.Call{Ranks: ranks, Count: 1<<33 + 1}, coll.Settings{"bidir": 0})
		faults := check(t, p, options).Faults
		expect(t, faults, string(kind))
		if kind == verify.Timeout && len(faults) > 0 && !strings.Contains(faults[0].Message, "rank 7") {
			t.Errorf("the wrong rank is blamed: %s", faults[0].Message)
		}
	}
}

// inLaterCall has rank 7 do something at the end of each call but the first.
func inLaterCall(alg *coll.Algorithm, also func(coll.Comm, coll.Args)) {
	run := alg.Run
	alg.Run = func(c coll.Comm, a coll.Args) {
		run(c, a)
		if a.Repeat > 0 && c.Rank() == 7 {
			also(c, a)
		}
	}
}
