package model

import (
	"bytes"
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/collsim/collsim/internal/base/schema"
	"github.com/collsim/collsim/internal/base/suggest"
	"github.com/collsim/collsim/internal/base/units"
)

// machineFormat is the head of every machine file.
var machineFormat = schema.Format{Name: "collsim-machine", Version: 1}

// ReadMachine reads a machine file. name is for error messages, and names a
// machine that does not name itself.
func ReadMachine(r io.Reader, name string) (*Machine, error) {
	m, _, err := readMachine(r, name)
	return m, err
}

// InspectMachine is like [ReadMachine], and also lists the file's settings that have no effect, by line.
func InspectMachine(r io.Reader, name string) (*Machine, []Unused, error) {
	m, tree, err := readMachine(r, name)
	if err != nil {
		return nil, nil, err
	}
	unused := m.Unused(nil)
	for i, u := range unused {
		unused[i].Line = schema.Line(tree, strings.Split(u.Key, "."))
	}
	slices.SortStableFunc(unused, func(a, b Unused) int { return a.Line - b.Line })
	return m, unused, nil
}

func readMachine(r io.Reader, name string) (*Machine, *yaml.Node, error) {
	m := &Machine{Name: name}
	tree, err := machineFormat.Read(r, name, m.schema())
	if err != nil {
		return nil, nil, err
	}
	if err := m.checkWhole(); err != nil {
		if e, ok := errors.AsType[*schema.Error](err); ok {
			name = fmt.Sprint(name, ":", schema.Line(tree, strings.Split(e.Path, ".")))
		}
		return nil, nil, fmt.Errorf("%s: %w", name, err)
	}
	return m, tree, nil
}

// Write writes the machine as a file that ReadMachine reads back the same.
func (m *Machine) Write(w io.Writer) error {
	if err := m.Validate(); err != nil {
		return err
	}
	return machineFormat.Write(w, m.schema())
}

// With returns a copy of the machine with some values changed. Each override is
// a path of the file's keys and a value in YAML: "tiers.network.L=1.2us".
// A tier's parameter then holds at all sizes, except where an override under
// "from" says otherwise. [Machine.Unused] tells whether a change can have an effect.
func (m *Machine) With(overrides ...string) (*Machine, error) {
	if err := m.checkWhole(); err != nil {
		return nil, err
	}
	tree, _ := m.schema().Write()
	var overridden []*yaml.Node
	for _, override := range overrides {
		path, text, ok := strings.Cut(override, "=")
		if !ok {
			return nil, fmt.Errorf("%q has no value: write KEY=VALUE, such as tiers.network.L=1.2us", override)
		}
		var value yaml.Node
		if err := yaml.Unmarshal([]byte(text), &value); err != nil || len(value.Content) == 0 {
			return nil, fmt.Errorf("%q has no valid value: write it as in a machine file, such as 1.2us or [4, 4]", override)
		}
		startTier(tree, path, m)
		keys := keysOf(tree, path)
		schema.Set(tree, keys, value.Content[0])
		overridden = append(overridden, schema.Get(tree, keys))
		dropFromPieces(tree, keys, overridden)
	}
	changed := &Machine{}
	if err := changed.schema().Read(tree); err != nil {
		return nil, err
	}
	return changed, changed.checkWhole()
}

// Overrides returns the what-ifs in the form that [Machine.With] takes.
func (w WhatIf) Overrides() (all []string) {
	tree, _ := w.schema().Write()
	schema.Leaves(tree, "what_if", func(path string, value *yaml.Node) {
		all = append(all, path+"="+value.Value)
	})
	return all
}

// dropFromPieces removes a tier's parameter from the pieces that would hide it, except from the nodes to keep.
func dropFromPieces(tree *yaml.Node, keys []string, keep []*yaml.Node) {
	last := len(keys) - 1
	pieces := schema.Get(tree, append(keys[:last:last], "from"))
	if pieces == nil || slices.Contains(keep, pieces) {
		return
	}
	for _, piece := range pieces.Content {
		value := schema.Get(piece, keys[last:])
		if value != nil && !slices.Contains(keep, piece) && !slices.Contains(keep, value) {
			i := slices.Index(piece.Content, value)
			piece.Content = slices.Delete(piece.Content, i-1, i+1)
		}
	}
}

// keysOf splits a path. A piece's size is spelt as in the tree, so that 16K finds 16KiB.
func keysOf(tree *yaml.Node, path string) []string {
	if strings.HasPrefix(path, "what_if.slow_links.") { // a link's name may have dots
		return strings.SplitN(path, ".", 3)
	}
	keys := strings.Split(path, ".")
	i := slices.Index(keys, "from") + 1
	if i == 0 || i == len(keys) {
		return keys
	}
	size, err := units.ParseSize(keys[i])
	if pieces := schema.Get(tree, keys[:i]); err == nil && pieces != nil {
		for k := 0; k < len(pieces.Content); k += 2 {
			if from, err := units.ParseSize(pieces.Content[k].Value); err == nil && from == size {
				keys[i] = pieces.Content[k].Value
			}
		}
	}
	return keys
}

// startTier spells out the tier that a path leads into, if that has so far
// stood for one further out, so that its other values stay as they were in m.
func startTier(tree *yaml.Node, path string, m *Machine) {
	withLevels := *m
	withLevels.Levels = nil
	// An earlier override may have added the level. If that is faulty, reading the tree says so.
	if n := schema.Get(tree, []string{"levels"}); n != nil && withLevels.levelsSchema().Read(n) != nil {
		return
	}
	for i, l := range withLevels.Levels {
		if k := slices.IndexFunc(m.Levels, func(old Level) bool { return old.Name == l.Name }); k >= 0 {
			withLevels.Levels[i].Tier = m.Levels[k].Tier
			withLevels.Levels[i].GPUTier = m.Levels[k].GPUTier
		}
	}
	levels, device := withLevels.AllLevels(), strings.HasPrefix(path, "gpu.")
	for i, l := range levels {
		key, outer := tierKey(l, device), TierOf(levels[i:], device)
		if at := strings.Split(key, "."); strings.HasPrefix(path, key+".") && outer != nil && schema.Get(tree, at) == nil {
			own := *outer
			own.Shared = 0
			own.Pull.Group, own.Pull.Uplink = 0, 0
			node, _ := tierValue{Tier: &own}.Write()
			schema.Set(tree, at, node)
		}
	}
}

// Validate reports a value that is out of range.
func (m *Machine) Validate() error {
	if m == nil {
		return errors.New("the machine is nil: use Preset or ReadMachine")
	}
	_, err := m.With() // what a file may hold is what a machine may
	return err
}

// checkWhole checks what no single key can show.
func (m *Machine) checkWhole() error {
	for key, t := range m.tiers {
		canPull := strings.HasPrefix(key, "tiers.") && key != "tiers.self" && key != "tiers.network"
		if err := t.check(key, canPull); err != nil {
			return err
		}
		for i := range max(1, len(t.Pieces)) {
			if len(t.Pieces) == 0 || t.Pieces[0].From != 0 || i > 0 && t.Pieces[i].From <= t.Pieces[i-1].From {
				return errors.New("a tier's pieces are out of order: start from 0 bytes, and ascend")
			}
		}
	}
	switch {
	case TierOf(m.AllLevels(), false) == nil:
		return errors.New("the machine has no tiers: give one at least, such as tiers: {network: {L: 1us, G: 100Gb/s}}")
	case int(m.Topology.Shape) >= len(shapeNames):
		return errors.New("the topology's shape is unknown: use the constants of package model")
	}
	return cmp.Or(m.WorkBySize.check(), m.checkLevels())
}

//go:embed presets/*.yaml
var presets embed.FS

// PresetNames returns the names that Preset takes.
func PresetNames() []string {
	files, _ := fs.Glob(presets, "presets/*.yaml") // the pattern is valid
	for i, file := range files {
		files[i] = strings.TrimSuffix(strings.TrimPrefix(file, "presets/"), ".yaml")
	}
	return files
}

// PresetFile returns the file of a built-in machine, whose comments give the source of each number.
func PresetFile(name string) ([]byte, error) {
	if !slices.Contains(PresetNames(), name) {
		return nil, suggest.Unknown("machine", name, PresetNames())
	}
	return presets.ReadFile("presets/" + name + ".yaml")
}

// Preset returns a built-in machine.
func Preset(name string) (*Machine, error) {
	file, err := PresetFile(name)
	if err != nil {
		return nil, err
	}
	return ReadMachine(bytes.NewReader(file), name)
}
