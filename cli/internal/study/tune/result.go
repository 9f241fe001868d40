package tune

import (
	"fmt"
	"slices"
	"strings"

	"github.com/collsim/collsim/cli/internal/study/compare"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/remark"
)

// A Result is the settings for a library, and what they are expected to gain.
type Result struct {
	Library *Library `json:"-"`
	// Own is set if the user's algorithms were tried, so that there are no settings.
	Own bool `json:"-"`
	// Tables ascend by collective, and then by team size.
	Tables []Table `json:"tables"`
	// Variables are for the environment of the application.
	Variables []Variable `json:"variables"`
	Cliffs    []Cliff    `json:"cliffs,omitempty"`
	Checks    []Check    `json:"measured,omitempty"`
	// Trials are the finalists, if they were asked for.
	Trials []Trial `json:"-"`
	// Notes say what was left out, and when a setting would do harm.
	Notes []remark.Remark `json:"-"`

	// file is the settings, where a library needs more than the tables to write them.
	file string
}

// A Table is what runs for one collective and team size.
type Table struct {
	Collective string `json:"collective"`
	Ranks      int    `json:"ranks"`
	// Ranges ascend from 0, and each ends where the next starts.
	Ranges []Range `json:"ranges"`
	Points []Point `json:"points"`

	call coll.Call
}

// A Range is the sizes on which one algorithm runs with the same parameters.
type Range struct {
	// From is the size that the library compares with its rules, and Bytes the
	// same as the bytes of a count.
	From  int `json:"from_library_bytes"`
	Bytes int `json:"from_bytes"`
	// Algorithm is the catalogue's, and Label adds the parameters, as compare
	// takes them. Both are empty where Open MPI or NCCL is left alone.
	Algorithm string `json:"algorithm"`
	Label     string `json:"label"`
	// Tuned is set if that is not what the library runs by itself.
	Tuned bool `json:"tuned"`
	// First is its smallest call, if it is tuned. The gain is often least there.
	First *Point `json:"-"`

	// offer is what a rule selects, or nil if there is none.
	offer *offer
	end   int
}

// A Point is one sampled count.
type Point struct {
	Bytes int     `json:"bytes"`
	Label string  `json:"label"`
	Time  float64 `json:"time_ns"`
	// Default is what the untuned library runs, and Gain its time over Time.
	Default     string  `json:"default"`
	DefaultTime float64 `json:"default_ns"`
	Gain        float64 `json:"vs_default"`
	// Measured is set if those times are the real library's, and not the model's.
	Measured bool `json:"measured,omitempty"`
	// Interval is that of Time. Its Doubt holds for all times here, and is zero if they are measured.
	compare.Interval
	Doubt compare.Doubt `json:"-"`
	// folded is set if a few ranks stood for all in Time, DefaultTime or BestTime.
	folded bool
	// Margin is the gain that a rule has to pass for the error of a fitted machine.
	Margin float64 `json:"margin,omitempty"`
	// Best is the fastest of the user's own candidates, even if it does not beat the default.
	Best     string  `json:"best_own,omitempty"`
	BestTime float64 `json:"best_own_ns,omitempty"`
	// UCC is like Default for UCC, whichever library is tuned. For another it is
	// missing where it would take long to simulate.
	UCC     string  `json:"ucc_default,omitempty"`
	UCCTime float64 `json:"ucc_default_ns,omitempty"`
	UCCGain float64 `json:"vs_ucc_default,omitempty"`
}

// A Variable is one assignment. Its value needs no quotes in a shell.
type Variable struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

func (v Variable) String() string { return v.Name + "=" + v.Value }

// A Cliff is a team that is much slower than one of nearly its size, or than a larger one.
type Cliff struct {
	Collective string `json:"collective"`
	Ranks      int    `json:"ranks"`
	Against    int    `json:"against_ranks"`
	// Bytes is the count at which the factor is largest, before or after tuning.
	Bytes   int     `json:"bytes"`
	Default float64 `json:"default_factor"`
	Tuned   float64 `json:"tuned_factor"`
	UCC     float64 `json:"ucc_default_factor,omitempty"`
}

// Settings returns the file to hand to the library.
func (r *Result) Settings() string {
	if r.Own {
		return ""
	}
	return r.Library.settings(r)
}

// Usage returns the commands that start an application under the settings, saved in a file. That is a shell's word.
func (r *Result) Usage(file string) string { return r.Library.usage(r, file) }

// JSONSettings returns the settings for encoding/json, and what users have to know
// of that form. [Library.CheckJSON] tells whether there is one.
func (r *Result) JSONSettings() (document any, warning string) { return r.Library.json(r) }

// Gains reports whether the tuning changes anything.
func (r *Result) Gains() bool {
	return slices.ContainsFunc(r.Tables, func(t Table) bool {
		return slices.ContainsFunc(t.Ranges, func(x Range) bool { return x.Tuned })
	})
}

// Factors writes the least and the greatest of some factors.
func Factors(all []float64) string {
	ends := []string{fmt.Sprintf("%.2fx", slices.Min(all)), fmt.Sprintf("%.2fx", slices.Max(all))}
	return strings.Join(slices.Compact(ends), " to ")
}

func (r *Result) note(format string, args ...any) {
	note := remark.New(format, args...)
	if !slices.ContainsFunc(r.Notes, func(other remark.Remark) bool { return other.Error() == note.Error() }) {
		r.Notes = append(r.Notes, note)
	}
}

func (r *Result) set(name, value string) {
	if v := (Variable{name, value}); !slices.Contains(r.Variables, v) {
		r.Variables = append(r.Variables, v)
	}
}

// byCollective groups the tables, whose teams ascend.
func (r *Result) byCollective() (groups [][]Table) {
	for i, t := range r.Tables {
		if i == 0 || t.Collective != r.Tables[i-1].Collective {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], t)
	}
	return groups
}

// rules joins the ranges that differ only by variables.
func (t *Table) rules() []Range {
	rules := slices.CompactFunc(slices.Clone(t.Ranges), func(a, b Range) bool { return a.offer == b.offer })
	for i := range rules {
		rules[i].end = coll.Inf
		if i+1 < len(rules) {
			rules[i].end = rules[i+1].From
		}
	}
	return rules
}

// selects reports whether a rule of the table selects an offer of some kind.
func (t *Table) selects(kind func(*offer) bool) bool {
	return slices.ContainsFunc(t.Ranges, func(x Range) bool { return x.offer != nil && kind(x.offer) })
}

func (t *Table) hasRules() bool { return t.selects(func(*offer) bool { return true }) }

func isHierarchical(o *offer) bool { return o.hierarchical }

func isFlat(o *offer) bool { return !o.hierarchical }

// PointsIn returns the samples that lie in range i.
func (t *Table) PointsIn(i int) []Point {
	return slices.DeleteFunc(slices.Clone(t.Points), func(p Point) bool {
		return p.Bytes < t.Ranges[i].Bytes || i+1 < len(t.Ranges) && p.Bytes >= t.Ranges[i+1].Bytes
	})
}
