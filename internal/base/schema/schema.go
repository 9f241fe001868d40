// Package schema binds the keys of a YAML file to Go variables, for reading and
// writing alike. Unlike struct tags, it gives every error a line, the path of
// its key and, for a misspelt one, a suggestion.
package schema

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/collsim/collsim/internal/base/suggest"
	"github.com/collsim/collsim/internal/base/textfile"
)

// A Value is a variable in its written form.
type Value interface {
	Read(n *yaml.Node) error
	// Write also reports whether the value differs from that of a key left out.
	Write() (n *yaml.Node, set bool)
}

// An Error is what is wrong at one place of a file.
type Error struct {
	Line int
	Path string
	Err  error
}

func (e *Error) Error() string {
	return textfile.Printable(strings.TrimPrefix(e.Path+": ", ": ") + e.Err.Error())
}

func (e *Error) Unwrap() error { return e.Err }

func at(n *yaml.Node, err error) error {
	if err == nil {
		return nil
	}
	return &Error{Line: n.Line, Err: err}
}

// Under puts a key before the path of an error from Read.
func Under(key string, err error) error {
	if e, ok := errors.AsType[*Error](err); ok {
		e.Path = strings.TrimSuffix(key+"."+e.Path, ".")
	}
	return err
}

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isEmpty(n *yaml.Node) bool { return resolve(n).Tag == "!!null" }

func scalarNode(text string) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Value: text}
	if slices.Contains([]string{"", "~", "null"}, strings.ToLower(text)) {
		n.Tag = "!!str"
	}
	return n
}

// pairs visits a mapping, of which a key with nothing after it is an empty one.
func pairs(n *yaml.Node, visit func(key, value *yaml.Node) error) error {
	if n = resolve(n); n.Kind != yaml.MappingNode && !isEmpty(n) {
		return at(n, errors.New("this is not a section: indent KEY: VALUE lines below it, with a space after each colon"))
	}
	seen := map[string]bool{}
	for i := 0; i < len(n.Content); i += 2 {
		key := resolve(n.Content[i])
		if seen[key.Value] {
			return at(key, fmt.Errorf("the key %s is given twice: keep one", key.Value))
		}
		seen[key.Value] = true
		if err := visit(key, n.Content[i+1]); err != nil {
			return err
		}
	}
	return nil
}

// An Entry is one key of a section.
type Entry struct {
	name     string
	value    Value
	required bool
	early    bool
}

// Key returns an entry that may be left out.
func Key(name string, v Value) Entry { return Entry{name: name, value: v} }

// Early is like Key, for an entry that is read before the others, wherever it stands.
func Early(name string, v Value) Entry { return Entry{name: name, value: v, early: true} }

// Required returns an entry that a section with any other must have.
func Required(name string, v Value) Entry { return Entry{name: name, value: v, required: true} }

// A Section is a mapping with known keys.
type Section []Entry

// Read sets the variables of the keys that n has.
func (s Section) Read(n *yaml.Node) error {
	names := make([]string, len(s))
	for i, e := range s {
		names[i] = e.name
		if e.required && len(n.Content) > 0 && n.Kind == yaml.MappingNode && Get(n, names[i:i+1]) == nil {
			return at(n, fmt.Errorf("the key %s is missing: add it", e.name))
		}
		if value := Get(n, names[i:i+1]); e.early && value != nil {
			if err := e.value.Read(value); err != nil {
				return Under(e.name, err)
			}
		}
	}
	return pairs(n, func(key, value *yaml.Node) error {
		i := slices.Index(names, key.Value)
		if i < 0 {
			return at(key, suggest.Unknown("key", key.Value, names))
		}
		if s[i].early {
			return nil
		}
		return Under(key.Value, s[i].value.Read(value))
	})
}

// Write lists the keys that are set or required.
func (s Section) Write() (*yaml.Node, bool) {
	out := &yaml.Node{Kind: yaml.MappingNode}
	for _, e := range s {
		if n, set := e.value.Write(); set || e.required {
			out.Content = append(out.Content, scalarNode(e.name), n)
		}
	}
	return out, len(out.Content) > 0
}

// Changes lists, on one line, the scalars that differ from those of a like section.
func (s Section) Changes(base Section) *yaml.Node {
	out := &yaml.Node{Kind: yaml.MappingNode, Style: yaml.FlowStyle}
	for i, e := range s {
		n, _ := e.value.Write()
		if before, _ := base[i].value.Write(); n.Value != before.Value {
			out.Content = append(out.Content, scalarNode(e.name), n)
		}
	}
	return out
}

// Get returns the node at a path of keys, or nil.
func Get(n *yaml.Node, path []string) *yaml.Node {
	if len(path) == 0 {
		return n
	}
	for i := 0; n.Kind == yaml.MappingNode && i < len(n.Content); i += 2 {
		if n.Content[i].Value == path[0] {
			return Get(n.Content[i+1], path[1:])
		}
	}
	return nil
}

// Line returns the line of the last key of a path, or of as many of its keys as there are.
func Line(n *yaml.Node, path []string) int {
	line := n.Line
	for _, key := range path {
		n = resolve(n)
		value := Get(n, []string{key})
		if value == nil {
			break
		}
		line = n.Content[slices.Index(n.Content, value)-1].Line
		n = value
	}
	return line
}

// Leaves visits the scalars and lists under a node, each with the path of its keys.
func Leaves(n *yaml.Node, path string, visit func(path string, value *yaml.Node)) {
	n = resolve(n)
	for i := 0; n.Kind == yaml.MappingNode && i < len(n.Content); i += 2 {
		key, value := resolve(n.Content[i]), resolve(n.Content[i+1])
		below := strings.TrimPrefix(path+"."+key.Value, ".")
		if value.Kind == yaml.MappingNode {
			Leaves(value, below, visit)
		} else {
			visit(below, value)
		}
	}
}

// Set puts a value at a path of keys, and makes the sections on the way.
func Set(n *yaml.Node, path []string, value *yaml.Node) {
	for _, key := range path {
		if n.Kind != yaml.MappingNode {
			*n = yaml.Node{Kind: yaml.MappingNode}
		}
		next := Get(n, []string{key})
		if next == nil {
			next = &yaml.Node{}
			n.Content = append(n.Content, scalarNode(key), next)
		}
		n = next
	}
	*n = *value
}
