package algos_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/verify"
)

var registry = algos.Registry()

// variant returns the algorithm and the settings of a text such as "reduce srg radix=2".
func variant(t *testing.T, text string) (*coll.Algorithm, coll.Settings) {
	t.Helper()
	words, settings := strings.Fields(text), coll.Settings{}
	alg := testkit.Must(registry.Find(testkit.Must(coll.ParseCollective(words[0]))(t), words[1]))(t)
	for _, word := range words[2:] {
		name, value, _ := strings.Cut(word, "=")
		settings[name] = testkit.Must(testkit.Must(alg.Param(name))(t).Parse(value))(t)
	}
	return alg, settings
}

// tryBind binds a variant to a call, whose collective it fills in.
func tryBind(t *testing.T, text string, call coll.Call) (*coll.Program, error) {
	t.Helper()
	alg, settings := variant(t, text)
	call.Collective = alg.Collective
	return coll.Bind(alg, call, settings)
}

func bind(t *testing.T, text string, call coll.Call) *coll.Program {
	t.Helper()
	return testkit.Must(tryBind(t, text, call))(t)
}

// opsOf returns a rank's operations of one kind.
func opsOf(t *testing.T, p *coll.Program, rank int, kind coll.OpKind) []coll.Op {
	t.Helper()
	return slices.DeleteFunc(testkit.Must(p.Rank(rank))(t).Ops, func(op coll.Op) bool { return op.Kind != kind })
}

// sends returns the peer and the bytes of each send of a rank.
func sends(t *testing.T, p *coll.Program, rank int) [][2]int {
	t.Helper()
	var all [][2]int
	for _, op := range opsOf(t, p, rank, coll.OpSend) {
		all = append(all, [2]int{op.Peer, op.A.Len * p.DType().Size()})
	}
	return all
}

// pairs returns source, destination, messages and bytes for each pair of ranks that talk.
func pairs(t *testing.T, p *coll.Program) [][4]int {
	t.Helper()
	sums := map[[2]int][4]int{}
	for rank := range p.Ranks() {
		for _, s := range sends(t, p, rank) {
			sum := sums[[2]int{rank, s[0]}]
			sums[[2]int{rank, s[0]}] = [4]int{rank, s[0], sum[2] + 1, sum[3] + s[1]}
		}
	}
	return sortPairs(slices.Collect(maps.Values(sums)))
}

func sortPairs(all [][4]int) [][4]int {
	slices.SortFunc(all, func(a, b [4]int) int { return slices.Compare(a[:], b[:]) })
	return all
}

// renamed returns the pairs with each rank r replaced by rank(r).
func renamed(all [][4]int, rank func(int) int) [][4]int {
	for i := range all {
		all[i][0], all[i][1] = rank(all[i][0]), rank(all[i][1])
	}
	return sortPairs(all)
}

func mustVerify(t *testing.T, p *coll.Program) {
	t.Helper()
	if report := testkit.Must(verify.Check(t.Context(), p, verify.Options{}))(t); !report.OK() {
		t.Errorf("%v: %v", p, report.Faults)
	}
}
