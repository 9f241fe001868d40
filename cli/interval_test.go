package cli_test

import (
	"math"
	"strings"
	"testing"
)

// fittedMachine saves a machine whose times hold within a factor of 1.5, on up to 16 ranks and 1 MiB.
func fittedMachine(t *testing.T) (path string) {
	t.Helper()
	return saved(t, "fitted.yaml", `format: collsim-machine
version: 1
ranks_per_node: 1
tiers: {network: {L: 1us, o: 100ns, G: 1ns}}
uncertainty: {error: 1.5, ranks: 16, nodes: 16, bytes: 1MiB}
`)
}

type predicted struct {
	Algorithm string
	Bytes     int
	Time      float64 `json:"time_ns"`
	Low       float64 `json:"low_ns"`
	High      float64 `json:"high_ns"`
	Tie       bool
}

func (p predicted) spreads(factor float64) bool {
	return math.Abs(p.High/p.Time/factor-1) < 1e-4 && math.Abs(p.Time/p.Low/factor-1) < 1e-4
}

func TestEveryPredictionOnAFittedMachineHasItsInterval(t *testing.T) {
	machine := fittedMachine(t)
	type points struct{ Points []predicted }
	goal := saved(t, "a.goal", "num_ranks 2\nrank 0 {\nsend 64b to 1\n}\nrank 1 {\nrecv 64b from 0\n}\n")
	report := decoded[struct {
		Collectives []struct {
			Teams []struct {
				Points []struct{ Results []predicted }
			}
		}
	}](t, "report bcast knomial -n 4 --size 1K --machine", machine)
	for name, p := range map[string]predicted{
		"sim":      decoded[predicted](t, "sim allreduce ring --machine", machine),
		"schedule": decoded[predicted](t, "sim --machine", machine, goal),
		"explain":  decoded[predicted](t, "explain allreduce ring --machine", machine),
		"compare":  decoded[struct{ Results []predicted }](t, "compare barrier --machine", machine).Results[0],
		"tune":     decoded[struct{ Tables []points }](t, "tune barrier --machine", machine).Tables[0].Points[0],
		"report":   report.Collectives[0].Teams[0].Points[0].Results[0],
	} {
		if !p.spreads(1.5) {
			t.Errorf("%s gives %+v", name, p)
		}
	}
	// Three doublings of the team, and four of the size.
	want := math.Exp(math.Sqrt(math.Pow(math.Log(1.5), 2) + 0.3*0.3 + 0.2*0.2))
	if p := decoded[predicted](t, "sim bcast knomial -n 128 --size 16M --machine", machine); !p.spreads(want) {
		t.Errorf("beyond what was measured, sim gives %+v, want a factor of %g", p, want)
	}
	for _, line := range []string{
		"sim bcast dbt", "explain bcast dbt", "compare bcast dbt --size 8", "tune bcast dbt --size 8",
	} {
		if out := output(t, line, "--machine", machine); !strings.Contains(out, "80%") {
			t.Errorf("%s shows no interval:\n%s", line, out)
		}
		if out := output(t, line, "--json", "--machine", "infiniband"); strings.Contains(out, "low_ns") {
			t.Errorf("%s has an interval on a preset:\n%s", line, out)
		}
	}
}

func TestOnlyAWorkloadsCommunicationIsInDoubt(t *testing.T) {
	step := saved(t, "step.yaml", `format: collsim-workload
version: 1
mesh: [data: 4]
steps:
  - {name: layer, compute: 1ms}
  - {name: sum, collective: allreduce, over: data, size: 1MiB, algorithm: ring}
`)
	p := decoded[predicted](t, "sim --mem host --machine", fittedMachine(t), step)
	if rest := (predicted{Time: p.Time - 1e6, Low: p.Low - 1e6, High: p.High - 1e6}); !rest.spreads(1.5) {
		t.Errorf("sim gives %+v", p)
	}
}

func TestATieIsCalledATie(t *testing.T) {
	machine := fittedMachine(t)
	// Four rounds of one message, two rounds of three, and 30 steps around the ring.
	const line = "compare allreduce knomial:radix=2 knomial:radix=4 ring --size 512 --machine"
	for _, p := range decoded[struct{ Results []predicted }](t, line, machine).Results {
		if p.Tie != (p.Algorithm != "ring") {
			t.Errorf("compare gives %+v", p)
		}
	}
	if out := output(t, line, machine); !strings.Contains(out, "Ties (~)") || !strings.Contains(out, "µs~") {
		t.Errorf("compare marks no tie:\n%s", out)
	}
	for rival, tie := range map[string]bool{"knomial:radix=4": true, "ring": false} {
		got := decoded[struct {
			Tie     bool
			Verdict string
		}](t, "explain allreduce knomial:radix=2 --size 512 --machine", machine, "--vs", rival)
		if got.Tie != tie || strings.Contains(got.Verdict, "a tie") != tie {
			t.Errorf("against %s, explain gives %+v", rival, got)
		}
	}
}
