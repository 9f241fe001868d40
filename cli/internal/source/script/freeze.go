package script

import "go.starlark.net/starlark"

// freeze makes all that v refers to immutable. Starlark's own Freeze overflows
// the stack on an inner function that calls itself, so this passes through functions on its own.
func freeze(v starlark.Value) { freezer{}.visit(v, false) }

// freezer holds the values met so far, true for the functions on the current path.
type freezer map[visited]bool

type visited struct {
	value starlark.Value
	held  bool // by a container, whose Freeze will reach it
}

func (seen freezer) visit(v starlark.Value, held bool) {
	switch v := v.(type) {
	case starlark.Tuple:
		for _, item := range v {
			seen.visit(item, held)
		}
	case *starlark.Builtin:
		seen.visit(v.Receiver(), held)
	case *starlark.Function:
		seen.function(v, held)
	case *starlark.List, *starlark.Set, *starlark.Dict:
		if _, again := seen[visited{value: v}]; again {
			return
		}
		seen[visited{value: v}] = false
		for item := range starlark.Elements(v.(starlark.Iterable)) {
			seen.visit(item, true)
		}
		if dict, ok := v.(*starlark.Dict); ok {
			for _, item := range dict.Entries() {
				seen.visit(item, true)
			}
		}
		v.Freeze()
	}
}

func (seen freezer) function(f *starlark.Function, held bool) {
	key := visited{f, held}
	onPath, again := seen[key]
	if onPath && held {
		failf("the inner function %s calls itself and is kept in a list or dict: define it at the top level", f.Name())
	}
	if again {
		return
	}
	seen[key] = true
	for i := range f.NumParams() {
		seen.visit(f.ParamDefault(i), held)
	}
	for i := range f.NumFreeVars() {
		_, captured := f.FreeVar(i)
		seen.visit(captured, held)
	}
	seen[key] = false
}
