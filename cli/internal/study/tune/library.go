package tune

import (
	"maps"
	"slices"
	"strings"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/remark"
	"github.com/collsim/collsim/internal/base/suggest"
)

// A Library is what can be set in one version of a library, and what then runs.
// All that is particular to it stands in its own file.
type Library struct {
	// Name is for flags, Title for people.
	Name, Title string
	// Format names the form of its settings, which versions may share.
	Format string
	// Default is the catalogue's algorithm for what it chooses by itself.
	Default string
	// Memory is where its buffers lie unless the user says otherwise.
	Memory coll.Memory

	offers map[coll.Collective][]offer
	// rare are the collectives that are tuned only if they are named.
	rare []coll.Collective
	// admit refuses a call that the library has no choice for, or that is not modelled.
	admit func(r *Request, call *coll.Call) error
	// scale returns the size that a rule is compared with, over the bytes of the count.
	scale func(call *coll.Call) int
	// oneRule, if set, says why one rule has to serve all sizes of a call, or returns "".
	oneRule func(call *coll.Call) string
	// own returns what the library takes where no rule applies.
	own func(s *search, call *coll.Call) *offer
	// namesOwn is set if a range says what runs even where the library is left alone.
	namesOwn bool
	// program returns what runs if an offer is taken with some settings. Under
	// untuned, no other variable of the tuning applies either.
	program func(s *search, o *offer, call *coll.Call, settings coll.Settings, untuned bool) *coll.Program
	// force returns the variables under which the library runs an offer with some settings at every
	// size. tuned are those of the tuning, which the steps of a hierarchy read.
	force func(o *offer, kind coll.Collective, settings coll.Settings, tuned []Variable) []Variable
	// samples are what a fit is given, at sizes up to largestSample. They reduce, copy and fan out.
	samples       []sample
	largestSample int
	// conclude adds the variables and the notes to a result that has its tables.
	conclude func(r *Result, searches []*search)
	// settings writes a result as the library reads it, and usage says how to hand it over.
	settings func(r *Result) string
	usage    func(r *Result, file string) string
	// json is like settings. It also returns what users have to know of that form.
	json func(r *Result) (document any, warning string)
	// noJSON, where json is nil, says why.
	noJSON string
}

// Libraries returns all that can be tuned.
func Libraries() []*Library { return []*Library{UCC, OpenMPI, OpenMPI5, NCCL} }

// LibraryNames returns the names that [ParseLibrary] takes.
func LibraryNames() (names []string) {
	for _, l := range Libraries() {
		names = append(names, l.Name)
	}
	return names
}

// ParseLibrary returns the library with a name.
func ParseLibrary(name string) (*Library, error) {
	var known []string
	for _, l := range Libraries() {
		if strings.EqualFold(l.Name, name) {
			return l, nil
		}
		known = append(known, l.Name+" ("+l.Title+")")
	}
	if strings.ContainsAny(name, "0123456789") {
		return nil, remark.New("the version %q is not modelled: give one of %s", name, strings.Join(known, ", "))
	}
	return nil, suggest.Unknown("library", name, LibraryNames())
}

// Collectives returns those that can be tuned.
func (l *Library) Collectives() []coll.Collective { return slices.Sorted(maps.Keys(l.offers)) }

// Names returns the names of those collectives.
func (l *Library) Names() (names []string) {
	for _, kind := range l.Collectives() {
		names = append(names, kind.String())
	}
	return names
}

// CheckJSON returns why the library could not read its settings as JSON, if it could not.
func (l *Library) CheckJSON() error {
	if l.json == nil {
		return remark.New("%s: leave out %s", l.noJSON, OptionJSON)
	}
	return nil
}

// A Promise is something that the user knows of the application, and some rules need.
type Promise = remark.Option

// The promises.
const (
	EvenCounts  Promise = "the promise of even counts"
	Commutative Promise = "the promise of commutative operators"
	SameTypes   Promise = "the promise of equal datatypes"
)

// promised says what each promises.
var promised = map[Promise]string{
	EvenCounts:  "the team size divides every count",
	Commutative: "every operator commutes",
	SameTypes:   "all ranks pass the same count and datatype",
}

// The other options that remarks name.
const (
	OptionInPlace remark.Option = "the call in place"
	OptionJSON    remark.Option = "JSON"
	OptionLibrary remark.Option = "the library"
	OptionMachine remark.Option = "the machine"
	OptionSizes   remark.Option = "sizes"
	OptionMemory  remark.Option = "the memory space"
)

// An offer is something that a rule can select.
type offer struct {
	// name is the algorithm in the catalogue. A library may know it by id, and as called.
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
	// hierarchical is set if it runs other collectives within and between nodes.
	hierarchical bool
	// needs is the promise without which it may give wrong results, or run as another.
	needs Promise
	// runs, if set, reports whether a rule may select it for a call. The library must
	// not fall back to another algorithm.
	runs func(s *search, call *coll.Call) bool
	// caveat is said when it is chosen.
	caveat *remark.Remark
	// user is set instead of all that for an algorithm of the user's.
	user  *Candidate
	sound func() bool
}

// A knob is a variable with one value for all teams and sizes.
type knob struct {
	variable string
	// values returns what to try besides the default.
	values func(s *search) []coll.Settings
	format func(coll.Settings) string
	// param is the parameter that it holds, or the first of them.
	param string
	// threshold, if set, names the parameter that is a size to bisect.
	threshold string
}

// numberKnob returns a variable that holds one parameter.
func numberKnob(variable, param string, values func(*search) []int, format func(int) string) *knob {
	return &knob{
		variable: variable, param: param,
		format: func(v coll.Settings) string { return format(v[param]) },
		values: func(s *search) (all []coll.Settings) {
			for _, v := range values(s) {
				all = append(all, coll.Settings{param: v})
			}
			return all
		},
	}
}

// allBlocks is the scale of a library whose rules count the blocks of all ranks.
func allBlocks(call *coll.Call) int {
	if call.Collective.HasBlocks() {
		return call.Ranks
	}
	return 1
}
