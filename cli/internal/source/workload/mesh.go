package workload

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/collsim/collsim/internal/base/schema"
	"github.com/collsim/collsim/internal/base/suggest"
	"github.com/collsim/collsim/internal/base/textfile"
)

// A Mesh arranges the ranks along axes. Neighbours on the first are neighbouring ranks.
type Mesh []Axis

// An Axis is one way in which the work is divided.
type Axis struct {
	Name   string
	Size   int
	stride int
}

var errNoMesh = errors.New("the mesh is missing: add one, such as \"mesh: [tensor: 8, data: 4]\"")

// Ranks returns the size of the team.
func (m Mesh) Ranks() int {
	ranks := 1
	for _, a := range m {
		ranks *= a.Size
	}
	return ranks
}

func (m Mesh) String() string {
	words := make([]string, len(m))
	for i, a := range m {
		words[i] = fmt.Sprint(textfile.Printable(a.Name), " ", a.Size)
	}
	return strings.Join(words, " × ")
}

func (m *Mesh) value() schema.Value {
	return schema.List(new([]Axis), func(*Axis) schema.Value { return reading(m.readAxis) })
}

func (m *Mesh) readAxis(n *yaml.Node) error {
	if n.Kind != yaml.MappingNode || len(n.Content) != 2 {
		return errorAt(n, "the order of the axes matters, so write them as a list, innermost first: [tensor: 8, data: 4]")
	}
	a := Axis{Name: n.Content[0].Value, stride: m.Ranks()}
	if err := schema.Int(&a.Size, 1, mostRanks).Read(n.Content[1]); err != nil {
		return schema.Under(a.Name, err)
	}
	if _, err := m.axis(a.Name); err == nil {
		return errorAt(n, "the axis %s is given twice: keep one", a.Name)
	}
	*m = append(*m, a)
	if len(*m) > mostAxes || m.Ranks() > mostRanks {
		return errorAt(n, "the mesh is too large: give at most %d axes and %d ranks", mostAxes, mostRanks)
	}
	return nil
}

// axis returns the number of the axis with a name.
func (m Mesh) axis(name string) (int, error) {
	var names []string
	for i, a := range m {
		if a.Name == name {
			return i, nil
		}
		names = append(names, a.Name)
	}
	return 0, suggest.Unknown("axis", name, names)
}

// span returns the axes of a collective in order. Its groups must be active sets, whose ranks are evenly spaced.
func (m Mesh) span(axes []int) ([]int, error) {
	if axes == nil && len(m) == 1 {
		return []int{0}, nil
	}
	if len(axes) == 0 {
		return nil, fmt.Errorf("the axis is missing: add one or several, such as \"over: %s\"", m[0].Name)
	}
	axes = slices.Compact(slices.Sorted(slices.Values(axes)))
	for i := axes[0]; i < axes[len(axes)-1]; i++ {
		if m[i].Size > 1 && !slices.Contains(axes, i) {
			return nil, fmt.Errorf("%s lies between the axes of this collective: list those next to each other in the mesh",
				m[i].Name)
		}
	}
	return axes, nil
}

// size returns the number of ranks in a group over some axes.
func (m Mesh) size(axes []int) int {
	size := 1
	for _, i := range axes {
		size *= m[i].Size
	}
	return size
}

// A scope is a part of the mesh. For each axis it has 0 for all of it, or one index plus 1.
type scope [mostAxes]int32

// meet returns the ranks that are in both scopes, and whether there are any.
func (s scope) meet(other scope) (scope, bool) {
	for i, fixed := range other {
		if fixed != 0 && s[i] != 0 && s[i] != fixed {
			return s, false
		}
		s[i] = max(s[i], fixed)
	}
	return s, true
}

// at returns the scope of one index on an axis.
func at(axis, index int) (s scope) {
	s[axis] = int32(index + 1)
	return s
}

func (m Mesh) scopeValue(s *scope) schema.Value {
	var section schema.Section
	for i, a := range m {
		section = append(section, schema.Key(a.Name, parsed(&s[i], func(text string) (int32, error) {
			if index, named := map[string]int{"first": 0, "last": a.Size - 1}[text]; named {
				return int32(index + 1), nil
			}
			index, err := strconv.Atoi(text)
			if err != nil || index < 0 || index >= a.Size {
				return 0, fmt.Errorf("%q is not on this axis: give first, last, or 0 to %d", text, a.Size-1)
			}
			return int32(index + 1), nil
		})))
	}
	return section
}

func (m Mesh) index(rank, axis int) int { return rank / m[axis].stride % m[axis].Size }

func (m Mesh) contains(s scope, rank int) bool {
	for i := range m {
		if s[i] != 0 && m.index(rank, i) != int(s[i]-1) {
			return false
		}
	}
	return true
}

// ranksOf lists the ranks of a scope, in order.
func (m Mesh) ranksOf(s scope) []int {
	ranks := []int{0}
	for i, a := range slices.Backward(m) {
		first, end := 0, a.Size
		if s[i] != 0 {
			first, end = int(s[i]-1), int(s[i])
		}
		var finer []int
		for _, rank := range ranks {
			for index := first; index < end; index++ {
				finer = append(finer, rank+index*a.stride)
			}
		}
		ranks = finer
	}
	return ranks
}
