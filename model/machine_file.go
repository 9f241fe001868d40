package model

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/collsim/collsim/internal/base/suggest"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/model/internal/schema"
)

// machineFormat is the head of every machine file.
var machineFormat = schema.Format{Name: "collsim-machine", Version: 1}

// ReadMachine reads a machine file. name is for error messages, and names a
// machine that does not name itself.
func ReadMachine(r io.Reader, name string) (*Machine, error) {
	m := &Machine{Name: name}
	if err := machineFormat.Read(r, name, m.schema()); err != nil {
		return nil, err
	}
	if err := m.checkWhole(); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return m, nil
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
func (m *Machine) With(overrides ...string) (*Machine, error) {
	if err := m.checkWhole(); err != nil {
		return nil, err
	}
	tree, _ := m.schema().Write()
	for _, override := range overrides {
		path, text, ok := strings.Cut(override, "=")
		if !ok {
			return nil, fmt.Errorf("%q has no value: write KEY=VALUE, such as tiers.network.L=1.2us", override)
		}
		var value yaml.Node
		if err := yaml.Unmarshal([]byte(text), &value); err != nil || len(value.Content) == 0 {
			return nil, fmt.Errorf("%q has no valid value: write it as in a machine file, such as 1.2us or [4, 4]", override)
		}
		m.startTier(tree, path)
		schema.Set(tree, keysOf(tree, path), value.Content[0])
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
	schema.Leaves(tree, "what_if", func(path string, _, value *yaml.Node) {
		all = append(all, path+"="+value.Value)
	})
	return all
}

// keysOf splits a path. A piece's size is spelt as in the tree, so that 16K finds 16KiB.
func keysOf(tree *yaml.Node, path string) []string {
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
// stood for one further out, so that its other values stay as they were.
func (m *Machine) startTier(tree *yaml.Node, path string) {
	tiers, prefix := &m.Tiers, "tiers."
	if m.GPU != nil && strings.HasPrefix(path, "gpu.") {
		tiers, prefix = &m.GPU.Tiers, "gpu.tiers."
	}
	for d := range Network {
		at := strings.Split(prefix+d.String(), ".")
		if outer := tiers.At(d); strings.HasPrefix(path, prefix+d.String()+".") && outer != nil && schema.Get(tree, at) == nil {
			own := *outer
			own.Shared = 0
			node, _ := tierValue{&own, d}.Write()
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
	all := m.Tiers[:]
	if m.GPU != nil {
		all = slices.Concat(all, m.GPU.Tiers[:])
	}
	for _, t := range all {
		for i := 0; t != nil && i < max(1, len(t.Pieces)); i++ {
			if len(t.Pieces) == 0 || t.Pieces[0].From != 0 || i > 0 && t.Pieces[i].From <= t.Pieces[i-1].From {
				return errors.New("a tier's pieces are out of order: start from 0 bytes, and ascend")
			}
		}
	}
	switch {
	case m.Tiers.At(Self) == nil:
		return errors.New("the machine has no tiers: give one at least, such as tiers: {network: {L: 1us, G: 100Gb/s}}")
	case int(m.Topology.Shape) >= len(shapeNames):
		return errors.New("the topology's shape is unknown: use the constants of package model")
	}
	return nil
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
