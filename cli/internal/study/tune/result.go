package tune

import (
	"slices"
	"strings"

	"github.com/collsim/collsim/coll"
)

// A Result is the settings for a library, and what they are expected to gain.
type Result struct {
	Library *Library `json:"-"`
	// Tables ascend by collective, and then by team size.
	Tables []Table `json:"tables"`
	// Variables are for the environment of the application.
	Variables []Variable `json:"variables"`
	Cliffs    []Cliff    `json:"cliffs,omitempty"`
	Checks    []Check    `json:"measured,omitempty"`
	// Notes say what was left out, and when a setting would do harm.
	Notes []string `json:"notes,omitempty"`
}

// A Table is what runs for one collective and team size.
type Table struct {
	Collective string `json:"collective"`
	Ranks      int    `json:"ranks"`
	// Ranges ascend from 0, and each ends where the next starts.
	Ranges []Range `json:"ranges"`
	Points []Point `json:"points"`

	kind coll.Collective
	// ruled is false if the library has one algorithm, which no rule may name.
	ruled bool
}

// A Range is the sizes on which one algorithm runs with the same parameters.
type Range struct {
	// From is the size that the library compares with its rules, and Bytes the
	// same as the bytes of a count.
	From  int `json:"from_library_bytes"`
	Bytes int `json:"from_bytes"`
	// Algorithm is the catalogue's, and Label adds the parameters, as compare
	// takes them. Both are empty where Open MPI decides by itself.
	Algorithm string `json:"algorithm"`
	Label     string `json:"label"`

	offer *offer
	end   int
}

// A Point is one sampled count.
type Point struct {
	Bytes int     `json:"bytes"`
	Label string  `json:"label"`
	Time  float64 `json:"time_ns"`
	// Default is what ucc_default picks, and Gain its time over Time. They are
	// missing if that is too large to simulate.
	Default     string  `json:"ucc_default,omitempty"`
	DefaultTime float64 `json:"ucc_default_ns,omitempty"`
	Gain        float64 `json:"vs_ucc_default,omitempty"`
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
	Default float64 `json:"ucc_default_factor"`
	Tuned   float64 `json:"tuned_factor"`
}

// Settings returns what to hand to the library: shell assignments for UCC, the
// classic rules file for Open MPI.
func (r *Result) Settings() string {
	if r.Library == OpenMPI {
		return r.classicRules()
	}
	var out strings.Builder
	for _, v := range r.Variables {
		out.WriteString(v.String() + "\n")
	}
	return out.String()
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

// PointsIn returns the samples that lie in range i.
func (t *Table) PointsIn(i int) []Point {
	return slices.DeleteFunc(slices.Clone(t.Points), func(p Point) bool {
		return p.Bytes < t.Ranges[i].Bytes || i+1 < len(t.Ranges) && p.Bytes >= t.Ranges[i+1].Bytes
	})
}
