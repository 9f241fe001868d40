package algos_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/sim"
)

var update = flag.Bool("update", false, "rewrite the generated part of docs/algorithms.md")

const generatedMark = "<!-- The rest is generated: go test ./algos -run TestAlgorithmsPage -update -->\n"

func TestAlgorithmsPage(t *testing.T) {
	path := filepath.Join(testkit.Root(), "docs", "algorithms.md")
	written, generated, ok := strings.Cut(string(testkit.Must(os.ReadFile(path))(t)), generatedMark)
	if !ok {
		t.Fatalf("%s lacks the line %s", path, generatedMark)
	}
	switch want := catalogueTables(t) + parameterTable(); {
	case *update:
		if err := os.WriteFile(path, []byte(written+generatedMark+want), 0o644); err != nil {
			t.Fatal(err)
		}
	case generated != want:
		t.Error("docs/algorithms.md is out of date: run go test ./algos -run TestAlgorithmsPage -update")
	}
}

func row(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

func header(titles ...string) string {
	return "\n" + row(titles...) + strings.Repeat("|---", len(titles)) + "|\n"
}

func catalogueTables(t *testing.T) string {
	evidence := evidenceByAlgorithm(t)
	var page strings.Builder
	for _, name := range coll.CollectiveNames() {
		ideas := header("algorithm", "idea", "parameters", "limits", "matches")
		costs := header("algorithm", "α, β, γ on 12 ranks", "on 64 ranks", "guarantees")
		for _, alg := range registry.Of(testkit.Must(coll.ParseCollective(name))(t)) {
			var params, guarantees []string
			for _, p := range alg.Params {
				params = append(params, fmt.Sprintf("`%s=%s`", p.Name, p.Format(p.Default)))
			}
			if alg.RankOrder {
				guarantees = append(guarantees, "rank order")
			}
			if alg.Identical {
				guarantees = append(guarantees, "identical")
			}
			names := "`" + strings.Join(append([]string{alg.Name}, alg.Aliases...), "`, `") + "`"
			ideas += row(names, alg.Summary, strings.Join(params, " "), alg.Limits, alg.Source+evidence[alg.String()])
			if alg.UsesHardware { // its messages depend on more than the team
				continue
			}
			costs += row("`"+alg.Name+"`", costCell(t, alg, 12), costCell(t, alg, 64), strings.Join(guarantees, ", "))
		}
		fmt.Fprintf(&page, "\n## %s\n%s%s", name, ideas, costs)
	}
	return page.String()
}

func evidenceByAlgorithm(t *testing.T) map[string]string {
	counts := map[string]int{}
	for _, r := range testkit.Recordings[recording](t, "ucc-wire.jsonl.gz") {
		if r.Status == "ok" {
			counts[r.Coll+" "+r.Algo]++
		}
	}
	for _, r := range testkit.Recordings[recording](t, "ompi-wire.jsonl.gz") {
		counts[r.Coll+" ompi_"+r.Algo]++
	}
	for _, r := range testkit.Recordings[recording](t, "ompi-wire-2.jsonl.gz") {
		collective, name := r.name()
		alg, _ := variant(t, collective+" "+name)
		counts[alg.String()]++
	}
	counts["alltoallv hybrid"] = len(testkit.Recordings[recording](t, "ucc-hybrid.jsonl.gz"))
	evidence := map[string]string{}
	for name, n := range counts {
		evidence[name] = fmt.Sprintf(", %d recordings", n)
	}
	return evidence
}

func costCell(t *testing.T, alg *coll.Algorithm, ranks int) string {
	call := coll.Call{Collective: alg.Collective, Ranks: ranks, Count: 48 << 20, Nodes: coll.BlockNodes(ranks, 4)}
	if alg.Collective.HasBlocks() {
		call.Count /= ranks
	}
	var settings coll.Settings
	if _, err := alg.Param("simple"); err == nil {
		settings = coll.Settings{"simple": 1}
	}
	p, err := coll.Bind(alg, call, settings)
	if _, refused := errors.AsType[*coll.UnsupportedError](err); refused {
		return "unsupported"
	}
	cost := testkit.Must(sim.Cost(t.Context(), testkit.Must(p, err)(t)))(t)
	text := fmt.Sprintf("%.0f, %.3g, %.3g", cost.Alpha, cost.Beta, cost.Gamma)
	if picked, _ := p.Parts()[0].Choice(); picked != "" {
		text += " (`" + picked + "`)"
	}
	return text
}

func parameterTable() string {
	var all [][3]string
	for _, alg := range registry.All() {
		for _, p := range alg.Params {
			all = append(all, [3]string{"`" + p.Name + "`", p.Doc, p.Range()})
		}
	}
	slices.SortFunc(all, func(a, b [3]string) int { return slices.Compare(a[:], b[:]) })
	table := "\n## Parameters\n" + header("name", "meaning", "values")
	for _, cells := range slices.Compact(all) {
		table += row(cells[:]...)
	}
	return table
}
