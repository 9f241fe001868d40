package coll

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/collsim/collsim/internal/base/suggest"
	"github.com/collsim/collsim/internal/base/units"
)

// Inf is the value of a parameter that is written "inf".
const Inf = math.MaxInt

// A Param declares a parameter of an algorithm. Its value is an int: a number,
// 0 or 1 for a switch, or an index into Choices.
type Param struct {
	Name, Doc string
	Default   int
	// Min and Max bound a number. Max 0 stands for no bound.
	Min, Max int
	Choices  []string
	// Bytes marks a size in bytes. Sweeps try the counts around it.
	Bytes bool
	// Try lists the numbers that sweeps take besides the default. They take
	// every choice, and both positions of a switch, without being told.
	Try []int
	// Derive, if set, replaces Default where the placement is known.
	Derive func(ranks int, nodes *Placement) int

	// steps is set by [StepParam]. derived marks a step's parameter whose default the step derives.
	steps   *steps
	derived bool
}

// Parse reads a value: a choice, true or false, a number such as 64K, or inf.
func (p *Param) Parse(text string) (int, error) {
	word := strings.ToLower(strings.TrimSpace(text))
	if p.Choices != nil {
		if i := slices.Index(p.Choices, text); i >= 0 {
			return i, nil
		}
		if i := slices.IndexFunc(p.Choices, func(choice string) bool { return strings.EqualFold(choice, word) }); i >= 0 {
			return i, nil
		}
		return 0, suggest.Unknown("value of "+p.Name, text, p.Choices)
	}
	v, ok := map[string]int{"inf": Inf, "true": 1, "false": 0}[word]
	if !ok {
		digits, negative := strings.CutPrefix(word, "-")
		var err error
		if v, err = units.ParseSize(digits); err != nil {
			return 0, fmt.Errorf("parameter %s takes %s: %w", p.Name, p.Range(), err)
		}
		if negative {
			v = -v
		}
	}
	return v, p.check(v)
}

func (p *Param) check(v int) error {
	lo, hi := p.Min, p.Max
	if p.Choices != nil {
		lo, hi = 0, len(p.Choices)-1
	} else if hi == 0 {
		hi = Inf
	}
	if v < lo || v > hi {
		return fmt.Errorf("parameter %s is %d: give %s", p.Name, v, p.Range())
	}
	return nil
}

// Format is the inverse of Parse.
func (p *Param) Format(v int) string {
	switch {
	case p.Choices != nil:
		return p.Choices[v]
	case v == Inf:
		return "inf"
	}
	return strconv.Itoa(v)
}

// Range describes the values that the parameter takes.
func (p *Param) Range() string {
	switch {
	case p.Choices != nil:
		return strings.Join(p.Choices, ", ")
	case p.Max == 0:
		return fmt.Sprintf("%d or more", p.Min)
	case p.Max == p.Min+1:
		return fmt.Sprintf("%d or %d", p.Min, p.Max)
	}
	return fmt.Sprintf("%d to %d", p.Min, p.Max)
}

// Settings holds the values given to some parameters, by name.
type Settings map[string]int

// Params holds the value of every parameter of one algorithm.
type Params struct {
	declared []Param
	values   []int
}

// Int returns the value of a parameter. It panics if none has that name.
func (p Params) Int(name string) int { return p.values[p.index(name)] }

// Bool reports whether a switch is on.
func (p Params) Bool(name string) bool { return p.Int(name) != 0 }

// Text returns the value of a parameter as it is written; for a choice, its name.
func (p Params) Text(name string) string {
	i := p.index(name)
	return p.declared[i].Format(p.values[i])
}

func (p Params) index(name string) int {
	for i := range p.declared {
		if p.declared[i].Name == name {
			return i
		}
	}
	panic(fmt.Sprintf("the algorithm reads the parameter %q, which it does not declare", name))
}
