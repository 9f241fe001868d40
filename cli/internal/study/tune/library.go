package tune

import (
	"maps"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/suggest"
)

// A Library is what can be set in UCC or Open MPI, and what then runs.
type Library struct {
	// Name is for flags, Title for people.
	Name, Title string
	offers      map[coll.Collective][]offer
	// scale returns the size that a rule is compared with, over the bytes of the count.
	scale func(call *coll.Call) int
	// leading returns the variables that make the rules apply.
	leading func(*Result) []Variable
}

// ParseLibrary returns the library named ucc or ompi.
func ParseLibrary(name string) (*Library, error) {
	for _, l := range []*Library{UCC, OpenMPI} {
		if l.Name == name {
			return l, nil
		}
	}
	return nil, suggest.Unknown("library", name, []string{UCC.Name, OpenMPI.Name})
}

// isUCC tells the library whose own choices are modelled, as ucc_default.
func (l *Library) isUCC() bool { return l.Name == "ucc" }

// Collectives returns those that can be tuned.
func (l *Library) Collectives() []coll.Collective { return slices.Sorted(maps.Keys(l.offers)) }

// Names returns the names of those collectives.
func (l *Library) Names() (names []string) {
	for _, kind := range l.Collectives() {
		names = append(names, kind.String())
	}
	return names
}

// An offer is something that a rule can select.
type offer struct {
	// name is the algorithm in the catalogue. Open MPI knows it by id, and as called.
	name, called string
	id           int
	// fixed are the parameters that the rule itself holds.
	fixed coll.Settings
	// radix names the variable that gives its radix by size, up to maxRadix if that is not 0.
	radix    string
	maxRadix int
	// byFragment is set if that size is the first fragment's.
	byFragment bool
	knobs      []*knob
	// runs, if set, reports whether the library runs it on a call and on every
	// larger count, rather than fall back to another.
	runs func(r *Request, call *coll.Call) bool
	// caveat is said when it is chosen.
	caveat string
}

// A knob is a variable with one value for all teams and sizes.
type knob struct {
	variable string
	// values returns what to try besides the default.
	values func(s *search) []coll.Settings
	format func(coll.Settings) string
	// threshold, if set, names the parameter that is a size to bisect.
	threshold string
}

// numberKnob returns a variable that holds one parameter.
func numberKnob(variable, param string, values func(*search) []int, format func(int) string) *knob {
	return &knob{
		variable: variable,
		format:   func(v coll.Settings) string { return format(v[param]) },
		values: func(s *search) (all []coll.Settings) {
			for _, v := range values(s) {
				all = append(all, coll.Settings{param: v})
			}
			return all
		},
	}
}
