package schema

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/collsim/collsim/internal/base/suggest"
	"github.com/collsim/collsim/internal/base/units"
)

type value struct {
	read  func(*yaml.Node) error
	write func() (*yaml.Node, bool)
}

func (v value) Read(n *yaml.Node) error   { return v.read(resolve(n)) }
func (v value) Write() (*yaml.Node, bool) { return v.write() }

// Scalar binds a variable that has the value unset when its key is left out.
func Scalar[T comparable](v *T, unset T, parse func(string) (T, error), format func(T) string) Value {
	return value{func(n *yaml.Node) (err error) {
		if n.Kind != yaml.ScalarNode || isEmpty(n) {
			return at(n, errors.New("this takes one value: write it after the colon"))
		}
		*v, err = parse(n.Value)
		return at(n, err)
	}, func() (*yaml.Node, bool) { return scalarNode(format(*v)), *v != unset }}
}

// Text binds a string.
func Text(v *string) Value {
	return Scalar(v, "", func(s string) (string, error) { return s, nil }, func(s string) string { return s })
}

// Int binds a whole number from lo to hi.
func Int(v *int, lo, hi int) Value {
	return Scalar(v, 0, func(s string) (int, error) {
		n, err := units.ParseSize(s)
		if err != nil || n < lo || n > hi {
			return 0, fmt.Errorf("%q is not possible: give a whole number from %d to %d", s, lo, hi)
		}
		return n, nil
	}, strconv.Itoa)
}

// Choice binds an index into names.
func Choice[T ~uint8](v *T, names ...string) Value {
	return Scalar(v, 0, func(s string) (T, error) {
		if i := slices.Index(names, s); i >= 0 {
			return T(i), nil
		}
		return 0, suggest.Unknown("value", s, names)
	}, func(i T) string { return names[i] })
}

// Switch binds a bool that has a name for each position.
func Switch(v *bool, off, on string) Value {
	return Scalar(v, false, func(s string) (bool, error) {
		if s != off && s != on {
			return false, suggest.Unknown("value", s, []string{off, on})
		}
		return s == on, nil
	}, func(b bool) string { return map[bool]string{false: off, true: on}[b] })
}

// Raw binds a node as it is.
func Raw(v **yaml.Node) Value {
	return value{func(n *yaml.Node) error {
		*v = n
		return nil
	}, func() (*yaml.Node, bool) { return *v, *v != nil }}
}

// Optional binds a pointer that is nil when its key is left out, or has nothing after it.
func Optional[T any](v **T, bind func(*T) Value) Value {
	return value{func(n *yaml.Node) error {
		*v = nil
		if isEmpty(n) {
			return nil
		}
		*v = new(T)
		return bind(*v).Read(n)
	}, func() (n *yaml.Node, set bool) {
		if *v != nil {
			n, _ = bind(*v).Write()
		}
		return n, n != nil
	}}
}

// Lazy binds a value whose form depends on what has been read before it.
func Lazy(bind func() Value) Value {
	return value{func(n *yaml.Node) error { return bind().Read(n) }, func() (*yaml.Node, bool) { return bind().Write() }}
}

// Either binds a key that takes a scalar or a list.
func Either(scalar, list Value) Value {
	return value{func(n *yaml.Node) error {
		if n.Kind == yaml.SequenceNode {
			return list.Read(n)
		}
		return scalar.Read(n)
	}, func() (*yaml.Node, bool) {
		if n, set := list.Write(); set {
			return n, true
		}
		return scalar.Write()
	}}
}

// Checked adds a check of what a value has read.
func Checked(v Value, check func() error) Value {
	return value{func(n *yaml.Node) error {
		if err := v.Read(n); err != nil {
			return err
		}
		return at(n, check())
	}, v.Write}
}

// List binds a slice. A scalar stands for a list of one.
func List[T any](v *[]T, bind func(*T) Value) Value {
	return value{func(n *yaml.Node) error {
		items := n.Content
		if n.Kind != yaml.SequenceNode {
			items = []*yaml.Node{n}
		}
		*v = make([]T, len(items))
		for i, item := range items {
			if err := bind(&(*v)[i]).Read(item); err != nil {
				return err
			}
		}
		return nil
	}, func() (*yaml.Node, bool) {
		out := &yaml.Node{Kind: yaml.SequenceNode}
		for i := range *v {
			n, _ := bind(&(*v)[i]).Write()
			out.Content = append(out.Content, n)
			if n.Kind == yaml.ScalarNode {
				out.Style = yaml.FlowStyle
			}
		}
		return out, len(*v) > 0
	}}
}

// A Tuple is a list of values of different kinds, the last of which may be left out.
type Tuple []Value

// Read sets as many variables as n has items.
func (t Tuple) Read(n *yaml.Node) error {
	if n = resolve(n); n.Kind != yaml.SequenceNode || len(n.Content) > len(t) {
		return at(n, fmt.Errorf("this takes a list of up to %d values: write them as [a, b]", len(t)))
	}
	for i, item := range n.Content {
		if err := t[i].Read(item); err != nil {
			return err
		}
	}
	return nil
}

// Write lists the values on one line.
func (t Tuple) Write() (*yaml.Node, bool) {
	out := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
	for i, v := range t {
		if n, set := v.Write(); set || i < len(t)-1 {
			out.Content = append(out.Content, n)
		}
	}
	return out, true
}

// Map binds a mapping whose keys are the user's.
func Map[K cmp.Ordered, V any](v *map[K]V, parse func(string) (K, error), format func(K) string,
	bind func(*V) Value) Value {
	return value{func(n *yaml.Node) error {
		*v = map[K]V{}
		return pairs(n, func(key, item *yaml.Node) error {
			k, err := parse(key.Value)
			if _, again := (*v)[k]; again && err == nil {
				err = fmt.Errorf("%s is the same as another key: keep one", key.Value)
			}
			if err != nil {
				return at(key, err)
			}
			var one V
			err = bind(&one).Read(item)
			(*v)[k] = one
			return Under(key.Value, err)
		})
	}, func() (*yaml.Node, bool) {
		out := &yaml.Node{Kind: yaml.MappingNode}
		for _, k := range slices.Sorted(maps.Keys(*v)) {
			one := (*v)[k]
			n, _ := bind(&one).Write()
			out.Content = append(out.Content, scalarNode(format(k)), n)
		}
		return out, len(*v) > 0
	}}
}
