package script

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/suggest"
)

// A function is Go code that a script can call. Like package coll, it panics on
// misuse, and the panic gets the script's line on its way out.
type function struct {
	params   []string // nil if it takes any number of values
	required int
	body     func(arguments) starlark.Value
}

// define takes the names of the parameters, with a ? after each optional one, or a *.
func define(params string, body func(arguments) starlark.Value) *function {
	f := &function{body: body}
	if params != "*" {
		f.params = append([]string{}, strings.Fields(strings.ReplaceAll(params, "?", ""))...)
		f.required = len(f.params) - strings.Count(params, "?")
	}
	return f
}

// bind returns the function as a value; self is its receiver if it is a method.
func (f *function) bind(name string, self starlark.Value) *starlark.Builtin {
	return starlark.NewBuiltin(name, func(st *starlark.Thread, _ *starlark.Builtin, values starlark.Tuple,
		named []starlark.Tuple) (starlark.Value, error) {
		t := threadOf(st)
		defer t.locate()
		if len(named) > 0 || f.params != nil && len(values) != len(f.params) {
			values = f.arrange(name, values, named)
		}
		if result := f.body(arguments{t, self, f, values}); result != nil {
			return result, nil
		}
		return starlark.None, nil
	})
}

// arrange returns a value for each parameter, nil where none is given.
func (f *function) arrange(name string, values starlark.Tuple, named []starlark.Tuple) starlark.Tuple {
	usage := func() string { return name + "(" + strings.Join(f.params, ", ") + ")" }
	if f.params == nil {
		failf("%s takes no named arguments: give only their values", name)
	}
	if len(values) > len(f.params) {
		failf("%s got %d arguments: call it as %s", name, len(values), usage())
	}
	all := make(starlark.Tuple, len(f.params))
	copy(all, values)
	for _, pair := range named {
		key := string(pair[0].(starlark.String))
		i := slices.Index(f.params, key)
		if i < 0 {
			panic(suggest.Unknown("argument of "+name, key, f.params))
		}
		if all[i] != nil {
			failf("%s got %s twice: call it as %s", name, key, usage())
		}
		all[i] = pair[1]
	}
	if i := slices.Index(all[:f.required], nil); i >= 0 {
		failf("%s lacks the argument %s: call it as %s", name, f.params[i], usage())
	}
	return all
}

func failf(format string, args ...any) { panic(fmt.Errorf(format, args...)) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// as returns v as a T, or fails with what v is and should be.
func as[T starlark.Value](v starlark.Value, what, want string) T {
	t, ok := v.(T)
	if !ok {
		if _, inexact := v.(starlark.Float); inexact {
			want += "; divide with //"
		}
		failf("%s is %.60s, of type %s: it must be %s", what, brief(v), v.Type(), want)
	}
	return t
}

// brief returns a value's text. It leaves out what a container holds and a huge number, whose text may take any time.
func brief(v starlark.Value) string {
	switch v := v.(type) {
	case starlark.Tuple:
		return "(...)"
	case *starlark.List:
		return "[...]"
	case *starlark.Dict, *starlark.Set:
		return "{...}"
	case starlark.Int:
		if bits := v.BigInt().BitLen(); bits > 200 {
			return fmt.Sprintf("a number of %d bits", bits)
		}
	}
	return v.String()
}

func asInt(v starlark.Value, what string) int {
	n, fits := as[starlark.Int](v, what, "a whole number").Int64()
	if !fits {
		failf("%s is %.60s: it must fit 64 bits", what, brief(v))
	}
	return int(n)
}

// arguments are those of one call. An optional one that is left out, or is None, reads as zero.
type arguments struct {
	thread *thread
	self   starlark.Value
	of     *function
	values starlark.Tuple
}

func (in arguments) given(i int) bool {
	return i < in.of.required || in.values[i] != nil && in.values[i] != starlark.None
}

func argument[T starlark.Value](in arguments, i int, want string) (v T) {
	if in.given(i) {
		v = as[T](in.values[i], in.of.params[i], want)
	}
	return v
}

func (in arguments) int(i int) int {
	if !in.given(i) {
		return 0
	}
	return asInt(in.values[i], in.of.params[i])
}

func (in arguments) span(i int) coll.Span {
	return coll.Span(argument[span](in, i, "a span, such as a.dst or blocks[i]"))
}

func (in arguments) text(i int) string { return string(argument[starlark.String](in, i, "a string")) }
func (in arguments) flag(i int) bool   { return bool(argument[starlark.Bool](in, i, "True or False")) }
func (in arguments) comm(i int) *comm  { return argument[*comm](in, i, "a comm, such as c") }

func (in arguments) list(i int) []starlark.Value {
	if !in.given(i) {
		return nil
	}
	return slices.Collect(starlark.Elements(argument[starlark.Iterable](in, i, "a list")))
}

func (in arguments) ints(i int) (all []int) {
	for _, v := range in.list(i) {
		all = append(all, asInt(v, "an item of "+in.of.params[i]))
	}
	return all
}

// callable returns a function that takes n arguments, as in the given example.
func (in arguments) callable(i, n int, example string) starlark.Callable {
	return asCallable(in.values[i], in.of.params[i], n, example)
}

func asCallable(v starlark.Value, what string, n int, example string) starlark.Callable {
	if f, ok := v.(*starlark.Function); ok && !f.HasVarargs() {
		if f.NumParams() < n || f.NumParams() > n && !f.HasKwargs() && f.ParamDefault(n) == nil {
			failf("the function %s takes other arguments than it will get: write it as %s", f.Name(), example)
		}
	}
	return as[starlark.Callable](v, what, "a function, as in "+example)
}

// A class lists the fields and the methods of one type of value.
type class[T starlark.Value] struct {
	fields  map[string]func(T) starlark.Value
	methods map[string]*function
}

func (c *class[T]) attr(self T, name string) (starlark.Value, error) {
	if field := c.fields[name]; field != nil {
		return field(self), nil
	}
	if method := c.methods[name]; method != nil {
		return method.bind(name, self), nil
	}
	return nil, suggest.Unknown("attribute of "+self.Type(), name, c.names())
}

func (c *class[T]) names() []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(c.fields)), maps.Keys(c.methods))
	slices.Sort(names)
	return names
}

// opaque completes a value that a script can neither change nor hash.
type opaque struct{}

func (opaque) Freeze()              {}
func (opaque) Truth() starlark.Bool { return true }
func (opaque) Hash() (uint32, error) {
	return 0, errors.New("this value cannot be a key: use a number")
}
