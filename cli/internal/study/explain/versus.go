package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/collsim/collsim/internal/base/table"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/sim"
)

// Versus returns what differs between two accounts of one call, and why one wins.
func Versus(a, b *Account, tie bool) string {
	ns := exactly(a, b)
	difference := func(x, y model.Time) string {
		if y > x {
			return "+" + ns(y-x)
		}
		return ns(y - x)
	}
	parts := table.New("cause", ">"+a.Name, ">steps", ">"+b.Name, ">steps", ">difference")
	for _, c := range causes(a, b) {
		x, y := a.Parts[c], b.Parts[c]
		parts.Add(c, ns(x.Time), x.Steps, ns(y.Time), y.Steps, difference(x.Time, y.Time))
	}
	parts.Add("total", ns(a.Time), len(a.Path), ns(b.Time), len(b.Path), difference(a.Time, b.Time))
	text := fmt.Sprintf("%s\n\nCritical paths, in ns:\n%s%s", Verdict(a, b, tie), indent(parts), differences(a, b))
	if a.Bound.Time() == b.Bound.Time() {
		text += boundText(a, b)
	}
	return text
}

// Winner returns the faster of two accounts and the other, the first if they are level.
func Winner(a, b *Account) (fast, slow *Account) {
	if b.Time < a.Time {
		return b, a
	}
	return a, b
}

// Verdict says which account wins, and names the causes that make up a tenth or more of the difference.
// With tie, the difference is within the model's margin of error.
func Verdict(a, b *Account, tie bool) string {
	fast, slow := Winner(a, b)
	if fast.Fault != "" {
		return fmt.Sprintf("Neither wins: %s is no slower, but has the fault %s.", fast.Name, fast.Fault)
	}
	if fast.Time == slow.Time {
		return fmt.Sprintf("Neither wins: both take %v.", a.Time)
	}
	saving := func(c sim.Cause) model.Time { return slow.Parts[c].Time - fast.Parts[c].Time }
	order := causes(a, b)
	slices.SortStableFunc(order, func(x, y sim.Cause) int {
		return cmp.Compare(max(saving(y), -saving(y)), max(saving(x), -saving(x)))
	})
	var saves, loses []string
	for _, c := range order {
		if d, least := saving(c), max(1, (slow.Time-fast.Time)/10); d >= least {
			saves = append(saves, fmt.Sprintf("%v of %v", d, c))
		} else if -d >= least {
			loses = append(loses, fmt.Sprintf("%v more of %v", -d, c))
		}
	}
	text := fmt.Sprintf("%s wins by %v", fast.Name, slow.Time-fast.Time)
	if tie {
		text = fmt.Sprintf("It is a tie within the fitted machine's margin of error. %s leads by %v",
			fast.Name, slow.Time-fast.Time)
	}
	if fast.Time > 0 {
		text += fmt.Sprintf(" (%.2fx)", float64(slow.Time)/float64(fast.Time))
	}
	text += ": it saves " + list(saves)
	if loses != nil {
		text += ", and pays " + list(loses)
	}
	return text + "."
}

func list(items []string) string {
	if last := len(items) - 1; last > 0 {
		return strings.Join(items[:last], ", ") + " and " + items[last]
	}
	return strings.Join(items, "")
}

// facts returns pairs of a name and a value, by which two accounts may differ.
func (a *Account) facts() (facts [][2]string) {
	add := func(name, format string, args ...any) {
		facts = append(facts, [2]string{name, fmt.Sprintf(format, args...)})
	}
	if a.Program.Stored() == nil {
		part := &a.Program.Parts()[0]
		if name, _ := part.Choice(); name != "" {
			add("picks", "%s", name)
		}
		for _, param := range part.Algorithm.Params {
			add("-p "+param.Name, "%s", param.Format(part.Params.Int(param.Name)))
		}
	}
	add("messages", "%d", a.Messages)
	add("bytes sent", "%s", units.Volume(float64(a.Bytes)))
	add("most scratch", "%s", units.Volume(float64(a.Scratch[0]+a.Scratch[1])))
	add("busiest rank", "%d, for %v", a.Ranks[0].Rank, a.Ranks[0].busy())
	if len(a.Links) > 0 {
		add("busiest link", "%s, with %s", a.Links[0].Name, units.Volume(float64(a.Links[0].Bytes)))
	}
	return facts
}

// algorithm returns the name of the account's, without parameters.
func (a *Account) algorithm() string {
	if a.Program.Stored() != nil {
		return ""
	}
	return a.Program.Parts()[0].Algorithm.Name
}

// differences leaves out the parameters that only one of two different algorithms has.
func differences(a, b *Account) string {
	var names []string
	values := [2]map[string]string{{}, {}}
	for i, account := range []*Account{a, b} {
		for _, fact := range account.facts() {
			values[i][fact[0]] = fact[1]
			if !slices.Contains(names, fact[0]) {
				names = append(names, fact[0])
			}
		}
	}
	t, rows := table.New("", a.Name, b.Name), 0
	for _, name := range names {
		x, y := values[0][name], values[1][name]
		if x != y && (x != "" && y != "" || !strings.HasPrefix(name, "-p ") || a.algorithm() == b.algorithm()) {
			t.Add(name, cmp.Or(x, "-"), cmp.Or(y, "-"))
			rows++
		}
	}
	if rows == 0 {
		return ""
	}
	return "\nWhat differs:\n" + indent(t)
}
