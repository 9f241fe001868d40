package explain

import (
	"fmt"
	"strings"

	"github.com/collsim/collsim/internal/base/table"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/model"
)

// busiest is how many links and ranks are named.
const busiest = 3

// exactly returns a function that prints nanoseconds with as many decimals as
// the accounts' parts need, so that columns add up to the last digit.
func exactly(accounts ...*Account) func(model.Time) string {
	decimals := 0
	for _, a := range accounts {
		for _, part := range a.Parts {
			decimals = max(decimals, len(strings.TrimRight(fmt.Sprintf("%03d", int64(part.Time%1000)), "0")))
		}
	}
	return func(t model.Time) string { return nanoseconds(t, decimals) }
}

func nanoseconds(t model.Time, decimals int) string {
	if t < 0 {
		return "-" + nanoseconds(-t, decimals)
	}
	text := fmt.Sprintf("%d.%03d", int64(t/1000), int64(t%1000))
	return strings.TrimSuffix(text[:len(text)-3+decimals], ".")
}

// steps says what the part is made of: "6 × 800 ns".
func (p Part) steps() string {
	switch {
	case p.Steps == 0:
		return ""
	case p.Each > 0:
		return fmt.Sprintf("%d × %s ns", p.Steps, strings.TrimSuffix(strings.TrimRight(nanoseconds(p.Each, 3), "0"), "."))
	}
	return fmt.Sprintf("%d of %v on average", p.Steps, p.Time/model.Time(p.Steps))
}

func indent(t *table.Table) string {
	return "  " + strings.ReplaceAll(strings.TrimSuffix(t.String(), "\n"), "\n", "\n  ") + "\n"
}

// Text returns the critical path by cause, the lower bound, and the busiest links and ranks.
func (a *Account) Text() string {
	ns, shares := exactly(a), a.shares()
	parts := table.New("cause", ">ns", ">share", "steps")
	for _, c := range causes(a) {
		parts.Add(c, ns(a.Parts[c].Time), fmt.Sprintf("%.1f%%", float64(shares[c])/10), a.Parts[c].steps())
	}
	parts.Add("total", ns(a.Time), "100.0%", nil)
	return "Critical path:\n" + indent(parts) + boundText(a) + a.linksText() + a.ranksText()
}

func boundText(accounts ...*Account) string {
	bound := accounts[0].Bound
	if len(bound) == 0 {
		return ""
	}
	var distances []string
	for _, a := range accounts {
		distances = append(distances, fmt.Sprintf("%s takes %.2fx that", a.Name, a.distance()))
	}
	terms := table.New("limit", ">time", "because")
	for _, term := range bound {
		terms.Add(term.Name, term.Time, term.Reason)
	}
	scope := ""
	if len(accounts[0].Program.Parts()) > 1 {
		scope = " for the hardest call on its own"
	}
	return fmt.Sprintf("\nLower bound%s: %v, the longest of these; %s.\n%s", scope, bound.Time(),
		strings.Join(distances, ", and "), indent(terms))
}

// distance returns the time over the lower bound, or 0 if there is none.
func (a *Account) distance() float64 {
	if len(a.Bound) == 0 {
		return 0
	}
	return float64(a.Time) / float64(a.Bound.Time())
}

func percent(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }

func (a *Account) linksText() string {
	if len(a.Links) == 0 {
		return "\nBusiest links: no message crosses a shared link.\n"
	}
	t := table.New("link", ">carries", ">capacity", ">load")
	for _, link := range a.Links[:min(busiest, len(a.Links))] {
		t.Add(link.Name, units.Volume(float64(link.Bytes)), units.Rate(link.Rate), percent(a.Load(link)))
	}
	return fmt.Sprintf("\nBusiest links, of %d in use:\n%s", len(a.Links), indent(t))
}

func (a *Account) ranksText() string {
	share := func(t model.Time) string { return percent(float64(t) / float64(max(1, a.Time))) }
	t := table.New(">rank", ">CPU busy", ">sending", ">sent", ">received", ">of the path")
	for _, r := range a.Ranks[:min(busiest, len(a.Ranks))] {
		t.Add(r.Rank, share(r.CPU), share(r.Sending), units.Volume(float64(r.Sent)), units.Volume(float64(r.Received)),
			share(r.OnPath))
	}
	return fmt.Sprintf("\nBusiest ranks, of %d:\n%s", len(a.Ranks), indent(t))
}

// PathText lists every step of the critical path.
func (a *Account) PathText() string {
	t := table.New(">from ns", ">takes ns", "cause", ">rank", "message")
	for _, step := range a.Path {
		message := ""
		if step.From != step.To || step.Bytes > 0 {
			message = fmt.Sprintf("%d to %d, %s", step.From, step.To, units.Size(int(step.Bytes)))
		}
		t.Add(nanoseconds(step.Start, 3), nanoseconds(step.End-step.Start, 3), step.Cause, step.Rank, message)
	}
	return fmt.Sprintf("\nSteps of %s:\n%s", a.Name, indent(t))
}

// Table returns a row for each cause of each account, for CSV.
func Table(accounts ...*Account) *table.Table {
	t := table.New("algorithm", "cause", "time_ns", "steps")
	for _, a := range accounts {
		for _, c := range causes(accounts...) {
			t.Add(a.Name, c, nanoseconds(a.Parts[c].Time, 3), a.Parts[c].Steps)
		}
	}
	return t
}
