package tune

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"weak"

	"github.com/collsim/collsim/coll"
)

// A Candidate is an algorithm of the user's, with values for its parameters.
type Candidate struct {
	// Label names it as the compare command takes it.
	Label string
	Bind  func(coll.Call) (*coll.Program, error)
	// Sound, if set, reports whether it passes the verifier, given its programs for the
	// samples. It is asked once, of the first candidate and of those that would win.
	Sound func([]*coll.Program) bool
}

func (s *search) offersOf(candidates []Candidate) (all []offer) {
	for i := range candidates {
		c := &candidates[i]
		all = append(all, offer{name: c.Label, user: c, sound: sync.OnceValue(func() bool {
			var programs []*coll.Program
			for _, at := range s.points() {
				if p := s.userProgram(c, at.call()); p != nil {
					programs = append(programs, p)
				}
			}
			return c.Sound == nil || c.Sound(programs)
		})})
	}
	return all
}

func (o *offer) isSound() bool { return o.user == nil || o.sound() }

// admitOwn leaves out all of the user's candidates if the first is wrong, since the others then mostly are too.
func (s *search) admitOwn() error {
	if s.Own == nil || s.offers[0].isSound() {
		return nil
	}
	name, _, _ := strings.Cut(s.offers[0].name, ":")
	s.offers = slices.DeleteFunc(s.offers, func(o offer) bool { return strings.HasPrefix(o.name+":", name+":") })
	return s.err()
}

func (s *search) userProgram(c *Candidate, call *coll.Call) *coll.Program {
	p := s.supported(c.Bind(*call))
	if p != nil && p.Stored() != nil {
		s.files.Store(weak.Make(p), c.Label)
	}
	return p
}

// bestOwn returns the fastest of the user's candidates at a point, whether or not it beats the library.
func (s *search) bestOwn(at point) (label string, best *coll.Program, least float64) {
	least = never
	for i := range s.offers {
		o := &s.offers[i]
		p := s.offered(o, at, nil)
		if time := s.within(p, least); time < least && o.isSound() {
			label = o.name
			best, least = p, time
		}
	}
	return label, best, least
}

// maxVariants is the most combinations of one algorithm's parameters.
const maxVariants = 512

// Variants returns the settings to try for an algorithm's parameters, the defaults first.
// Those in fixed keep their value, and are left out.
func Variants(params []coll.Param, fixed coll.Settings) ([]coll.Settings, error) {
	all := []coll.Settings{{}}
	for _, p := range params {
		values := valuesOf(&p)
		if _, given := fixed[p.Name]; given || len(values) == 1 {
			continue
		}
		if len(all)*len(values) > maxVariants {
			return nil, fmt.Errorf("its parameters have more than %d combinations: give some of them a value, such as %s",
				maxVariants, p.Name+"="+p.Format(p.Default))
		}
		var product []coll.Settings
		for _, settings := range all {
			for _, v := range values {
				product = append(product, merged(settings, coll.Settings{p.Name: v}))
			}
		}
		all = product
	}
	return all, nil
}

// valuesOf returns the values to try for a parameter, its default first.
func valuesOf(p *coll.Param) []int {
	least, most := p.Min, p.Max
	switch {
	case p.Choices != nil:
		least, most = 0, len(p.Choices)-1
	case most == 0:
		most = coll.Inf
	}
	values := slices.Clone(p.Try)
	switch {
	case most < least+16:
		for v := least; v <= most; v++ {
			values = append(values, v)
		}
	case p.Bytes: // its own tries are tiny, for the verifier
		values = append(values, least, 1<<10, 4<<10, 16<<10, 64<<10, 256<<10, 1<<20, 4<<20)
	default:
		values = append(values, least, 2, 3, 4, 6, 8, 16, 32, 64)
		if p.Default > 16 && p.Default < coll.Inf/16 {
			values = append(values, p.Default/16, p.Default/4, 4*p.Default, 16*p.Default)
		}
	}
	values = slices.DeleteFunc(ascending(values), func(v int) bool { return v < least || v > most || v == p.Default })
	return append([]int{p.Default}, values...)
}
