package verify_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/gallery"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/verify"
)

// find returns a copy of an algorithm of the catalogue or the gallery, named as in "allreduce ring".
func find(tb testing.TB, name string) *coll.Algorithm {
	tb.Helper()
	for _, alg := range slices.Concat(algos.Registry().All(), gallery.All()) {
		if alg.String() == name {
			return alg
		}
	}
	tb.Fatalf("there is no algorithm %q", name)
	return nil
}

func bind(tb testing.TB, alg *coll.Algorithm, call coll.Call, settings coll.Settings) *coll.Program {
	tb.Helper()
	call.Collective = alg.Collective
	return testkit.Must(coll.Bind(alg, call, settings))(tb)
}

func check(tb testing.TB, p *coll.Program, o verify.Options) verify.Report {
	tb.Helper()
	return testkit.Must(verify.Check(tb.Context(), p, o))(tb)
}

// sweep does no search unless the space asks for one.
func sweep(tb testing.TB, alg *coll.Algorithm, space verify.Space, o verify.Options) verify.Coverage {
	tb.Helper()
	space.Search = cmp.Or(space.Search, -1)
	return testkit.Must(verify.Sweep(tb.Context(), []*coll.Algorithm{alg}, space, o))(tb)[0]
}

func upTo(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i + 1
	}
	return all
}

// expect wants findings of exactly the given kinds, and the phrases somewhere in them.
func expect(tb testing.TB, findings []verify.Finding, kinds string, phrases ...string) {
	tb.Helper()
	var got, texts []string
	for _, f := range findings {
		got, texts = append(got, string(f.Kind)), append(texts, f.String())
	}
	text := strings.Join(texts, "\n")
	if strings.Join(got, " ") != kinds {
		tb.Fatalf("got the kinds %q, want %q:\n%s", got, kinds, text)
	}
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			tb.Errorf("%q is missing from:\n%s", phrase, text)
		}
	}
}
