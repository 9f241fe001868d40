package script

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"github.com/collsim/collsim/internal/base/textfile"
)

// maxHelpers is the most files that a script may load.
const maxHelpers = 64

// A helper is a file that a script loads.
type helper struct {
	// path is for messages, and inside is the same from the script's folder.
	path, inside string
	source       []byte
}

// helpers are all files that a script loads, directly or not, each after those that it loads itself.
type helpers struct {
	folder string
	all    []helper
	open   []string // the files whose loads are being followed
}

// Helpers returns the files that a script loads, as far as they can be read.
func Helpers(path string) (paths []string) {
	f, err := textfile.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	source, _ := readSource(f, path) // loading the script reports what is wrong
	found, _ := findHelpers(path, source)
	for _, h := range found.all {
		paths = append(paths, h.path)
	}
	return paths
}

func findHelpers(path string, source []byte) (*helpers, error) {
	h := &helpers{folder: filepath.Dir(path)}
	return h, h.follow(helper{path, filepath.Base(path), source})
}

// locate returns the file that a load in another names, from the script's folder.
func locate(from, name string) string {
	return filepath.Join(filepath.Dir(from), filepath.FromSlash(name))
}

// follow adds the files that one loads.
func (h *helpers) follow(from helper) error {
	file, err := parse(from.path, from.source)
	if err != nil {
		return err
	}
	h.open = append(h.open, from.inside)
	defer func() { h.open = h.open[:len(h.open)-1] }()
	for _, statement := range file.Stmts {
		load, ok := statement.(*syntax.LoadStmt)
		if !ok {
			continue
		}
		inside := locate(from.inside, load.ModuleName())
		if slices.ContainsFunc(h.all, func(known helper) bool { return known.inside == inside }) {
			continue
		}
		next, err := h.read(inside, load.ModuleName())
		if err != nil {
			return errorAt(from.path, load.Load.Line, "cannot load %q: %w", load.ModuleName(), err)
		}
		if err := h.follow(next); err != nil {
			return err
		}
		h.all = append(h.all, next)
	}
	return nil
}

// read opens nothing outside the script's folder, not even through a link.
func (h *helpers) read(inside, name string) (next helper, err error) {
	next = helper{path: filepath.Join(h.folder, inside), inside: inside}
	switch {
	case filepath.IsAbs(name) || !filepath.IsLocal(inside):
		return next, fmt.Errorf("a script loads only from its own folder, %s: copy the file there", h.folder)
	case filepath.Ext(inside) != ".star":
		return next, errors.New("a script loads only files whose names end in .star: rename it")
	case slices.Contains(h.open, inside):
		return next, errors.New("the files load each other in a circle: move what they share to another")
	case len(h.all)+len(h.open) > maxHelpers:
		return next, fmt.Errorf("a script may load %d files: join some", maxHelpers)
	}
	root, err := os.OpenRoot(h.folder)
	if err != nil {
		return next, err
	}
	defer func() { _ = root.Close() }() // nothing was written
	if info, err := root.Stat(inside); os.IsNotExist(err) {
		return next, fmt.Errorf("there is no %s: put the file beside the script", next.path)
	} else if err != nil || !info.Mode().IsRegular() {
		return next, fmt.Errorf("%s is no plain file in the script's folder: copy it there", next.path)
	}
	f, err := root.Open(inside)
	if err != nil {
		return next, err
	}
	defer f.Close()
	next.source, err = readSource(f, next.path)
	return next, err
}

// loader returns Starlark's hook for the loads of one file, given the files that have run.
func loader(from string, modules map[string]starlark.StringDict) func(*starlark.Thread, string) (starlark.StringDict,
	error) {
	return func(_ *starlark.Thread, name string) (starlark.StringDict, error) {
		return modules[locate(from, name)], nil
	}
}
