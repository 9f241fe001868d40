package model

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/schema"
	"github.com/collsim/collsim/internal/base/units"
)

// This file says, once for reading, writing and checking, which key of a machine
// file stands for which field.

func (m *Machine) schema() schema.Section {
	return schema.Section{
		schema.Key("name", schema.Text(&m.Name)),
		schema.Key("description", schema.Text(&m.Description)),
		schema.Key("source", schema.Text(&m.Source)),
		schema.Key("nodes", schema.Int(&m.Nodes, 0, coll.MaxRanks)),
		schema.Key("sockets", schema.Int(&m.Sockets, 1, 1024)),
		schema.Key("ranks_per_node", schema.Int(&m.RanksPerNode, 1, coll.MaxRanks)),
		schema.Key("placement", schema.Either(
			schema.Switch(&m.Cyclic, "block", "cyclic"),
			schema.List(&m.Map, func(n *int) schema.Value { return schema.Int(n, 0, coll.MaxRanks-1) }))),
		schema.Early("levels", m.levelsSchema()),
		schema.Key("cores", schema.Int(&m.Cores, 1, coll.MaxRanks)),
		schema.Key("deal_over", schema.Text(&m.DealOver)),
		schema.Key("reduce", perByte(&m.Reduce)),
		schema.Key("copy", perByte(&m.Copy)),
		schema.Key("work_by_size", curveValue{&m.WorkBySize}),
		schema.Key("page_faults", schema.Section{
			schema.Key("mapped", perByte(&m.PageFaults.Mapped)), schema.Key("heap", perByte(&m.PageFaults.Heap)),
		}),
		schema.Key("tiers", m.tiersSchema(false)),
		schema.Key("gpu", schema.Optional(&m.GPU, m.gpuSchema)),
		schema.Key("ports", m.Ports.schema()),
		schema.Key("nic", schema.Section{
			schema.Key("rails", schema.Int(&m.NIC.Rails, 1, 64)),
			schema.Key("bandwidth", perByte(&m.NIC.ByteGap)),
			schema.Key("use", schema.Switch(&m.NIC.Striped, "bound", "striped")),
			schema.Key("crossing", m.NIC.Crossing.schema()),
		}),
		schema.Key("topology", m.Topology.schema()),
		schema.Key("what_if", m.WhatIf.schema()),
		schema.Key("uncertainty", schema.Optional(&m.Uncertainty, (*Uncertainty).schema)),
	}
}

// tiersSchema has a key for each level, which must have been read before.
func (m *Machine) tiersSchema(device bool) schema.Value {
	return schema.Lazy(func() schema.Value {
		var s schema.Section
		for _, l := range m.AllLevels() {
			bind := func(t *Tier) schema.Value { return tierValue{t, l.Count > 0} }
			s = append(s, schema.Key(l.Name, schema.Optional(m.placeOfTier(l.Name, device), bind)))
		}
		return s
	})
}

func (m *Machine) placeOfTier(level string, device bool) **Tier {
	own := slices.IndexFunc(m.Levels, func(l Level) bool { return l.Name == level })
	switch fixed := slices.Index(distanceNames[:], level); {
	case own >= 0 && device:
		return &m.Levels[own].GPUTier
	case own >= 0:
		return &m.Levels[own].Tier
	case device:
		return &m.GPU.Tiers[fixed]
	default:
		return &m.Tiers[fixed]
	}
}

func (p *Piece) schema() schema.Section {
	return schema.Section{
		schema.Key("L", duration(&p.Latency)), schema.Key("o", duration(&p.Overhead)), schema.Key("g", duration(&p.Gap)),
		schema.Key("G", perByte(&p.ByteGap)), schema.Key("O", perByte(&p.ByteOverhead)),
	}
}

// tierValue is a tier in a file: its first piece, and under "from" what changes in each later one.
type tierValue struct {
	*Tier
	insideNode bool
}

func (t tierValue) schema(first *Piece, later **yaml.Node) schema.Section {
	s := append(first.schema(), schema.Key("S", schema.Scalar(&t.EagerLimit, Unlimited, parseLimit, formatSize)))
	if t.insideNode || t.Shared != 0 {
		s = append(s, schema.Key("shared", perByte(&t.Shared)))
	}
	s = append(s, t.Transport.schema()...)
	return append(s, schema.Key("from", schema.Raw(later)))
}

func (t tierValue) Read(n *yaml.Node) error {
	var later *yaml.Node
	t.Pieces, t.EagerLimit = make([]Piece, 1), Unlimited
	if err := t.schema(&t.Pieces[0], &later).Read(n); err != nil || later == nil {
		return err
	}
	var changes map[int]*yaml.Node
	if err := schema.Map(&changes, units.ParseSize, strconv.Itoa, schema.Raw).Read(later); err != nil {
		return schema.Under("from", err)
	}
	for _, from := range slices.Sorted(maps.Keys(changes)) {
		piece := t.Pieces[len(t.Pieces)-1]
		if from == 0 {
			t.Pieces = nil
		}
		if err := piece.schema().Read(changes[from]); err != nil {
			return schema.Under("from."+formatSize(int64(from)), err)
		}
		piece.From = int64(from)
		t.Pieces = append(t.Pieces, piece)
	}
	return nil
}

func (t tierValue) Write() (*yaml.Node, bool) {
	changes := map[int64]*yaml.Node{}
	for i := 1; i < len(t.Pieces); i++ {
		changes[t.Pieces[i].From] = t.Pieces[i].schema().Changes(t.Pieces[i-1].schema())
	}
	var later *yaml.Node
	if len(changes) > 0 {
		later, _ = schema.Map(&changes, nil, formatSize, schema.Raw).Write()
	}
	return t.schema(&t.Pieces[0], &later).Write()
}

func (t *Transfer) schema() schema.Section {
	return schema.Section{schema.Key("latency", duration(&t.Latency)), schema.Key("bandwidth", perByte(&t.ByteGap))}
}

func (m *Machine) gpuSchema(g *GPU) schema.Value {
	return schema.Section{
		schema.Key("launch", duration(&g.Launch)), schema.Key("reduce", perByte(&g.Reduce)),
		schema.Key("host_to_device", g.HostToDevice.schema()), schema.Key("device_to_host", g.DeviceToHost.schema()),
		schema.Key("device_to_device", g.DeviceToDevice.schema()), schema.Key("tiers", m.tiersSchema(true)),
		schema.Key("kernel", schema.Optional(&g.Kernel, (*Kernel).schema)),
	}
}

func (t *Topology) schema() schema.Value {
	count := func(n *int) schema.Value { return schema.Int(n, 1, 1<<16) }
	return schema.Checked(schema.Section{
		schema.Required("kind", schema.Choice(&t.Shape, shapeNames...)),
		schema.Key("bandwidth", perByte(&t.ByteGap)),
		schema.Key("hop_latency", duration(&t.HopLatency)),
		schema.Key("routing", schema.Switch(&t.Hashed, "deterministic", "hashed")),
		schema.Key("levels", schema.Int(&t.Levels, 1, 8)),
		schema.Key("down", schema.List(&t.Down, count)),
		schema.Key("oversubscription", schema.List(&t.Oversubscription, factor)),
		schema.Key("nodes_per_router", count(&t.NodesPerRouter)),
		schema.Key("routers_per_group", schema.Int(&t.RoutersPerGroup, 1, 1024)),
		schema.Key("global_links", schema.Int(&t.GlobalLinks, 1, 1024)),
		schema.Key("dimensions", schema.List(&t.Dimensions, count)),
		schema.Key("links", schema.List(&t.Links, func(l *Link) schema.Value {
			return schema.Checked(schema.Tuple{schema.Text(&l.A), schema.Text(&l.B), perByte(&l.ByteGap)}, l.check)
		})),
	}, t.check)
}

// check asks for what the shape needs. It passes over the keys of other shapes,
// so that the kind can be overridden alone.
func (t *Topology) check() error {
	switch {
	case t.Shape == FatTree && len(t.Down) == 0:
		return errors.New("a fat tree needs down, the number of nodes under a leaf switch")
	case t.Shape == FatTree && t.Levels > 0 && len(t.Down) > t.Levels,
		t.Shape == FatTree && len(t.Oversubscription) >= t.TreeLevels():
		return fmt.Errorf("a fat tree of %s has that many entries in down at most, and one fewer in oversubscription: "+
			"raise levels", units.Plural(t.TreeLevels(), "level"))
	case t.Shape == Dragonfly && min(t.NodesPerRouter, t.RoutersPerGroup, t.GlobalLinks) == 0:
		return errors.New("a dragonfly needs nodes_per_router, routers_per_group and global_links")
	case t.Shape == Torus && (len(t.Dimensions) == 0 || len(t.Dimensions) > 8):
		return errors.New("a torus needs 1 to 8 dimensions, such as [4, 4, 8]")
	case t.Shape == Graph && len(t.Links) == 0:
		return errors.New("a graph needs links, such as [[node0, leaf], [node1, leaf]]")
	}
	return nil
}

// TreeLevels returns the levels of a fat tree: Levels, or else as many as Down lists, and 2 at least.
func (t *Topology) TreeLevels() int { return cmp.Or(t.Levels, max(2, len(t.Down))) }

func (l *Link) check() error {
	if l.A == "" || l.B == "" || l.A == l.B || strings.Contains(l.A+l.B, "/") {
		return errors.New("a link joins two different names without a slash: write [node0, leaf] or [leaf, spine, 200Gb/s]")
	}
	return nil
}

func (w *WhatIf) schema() schema.Section {
	name := func(s string) string { return s }
	return schema.Section{
		schema.Key("slow_links", schema.Map(&w.SlowLinks, func(s string) (string, error) { return s, nil }, name, factor)),
		schema.Key("slow_ranks", schema.Map(&w.SlowRanks, units.ParseSize, strconv.Itoa, factor)),
		schema.Key("late_ranks", schema.Map(&w.Late, units.ParseSize, strconv.Itoa, duration)),
		schema.Key("skew", duration(&w.Skew)),
		schema.Key("noise", schema.Scalar(&w.Noise, 0, parseFraction, formatFloat)),
		schema.Key("seed", schema.Scalar(&w.Seed, 0, parseSeed, func(n int64) string { return strconv.FormatInt(n, 10) })),
	}
}

// quantity reads a cost that must have a unit, since 1.2 could mean many things.
func quantity(text string, parse func(string) (float64, error), example string) (float64, error) {
	ps, err := parse(text)
	switch {
	case err != nil:
		return 0, err
	case !units.HasUnit(text):
		return 0, fmt.Errorf("%s has no unit: write it as in %s", text, example)
	case ps > float64(MaxTime):
		return 0, fmt.Errorf("%s is beyond 13 days: check the unit", text)
	}
	return ps, nil
}

func duration(t *Time) schema.Value {
	return schema.Scalar(t, 0, func(s string) (Time, error) {
		ps, err := quantity(s, units.ParseTime, "1.2us or 800ns")
		return PerByte(ps).For(1), err
	}, func(t Time) string { return units.ExactTime(float64(t)) })
}

func perByte(c *PerByte) schema.Value {
	return schema.Scalar(c, 0, func(s string) (PerByte, error) {
		ps, err := quantity(s, units.ParsePerByte, "200Gb/s or 25GB/s")
		return PerByte(ps), err
	}, func(c PerByte) string { return units.ExactPerByte(float64(c)) })
}

func factor(f *float64) schema.Value {
	return schema.Scalar(f, 0, func(s string) (float64, error) {
		v, err := strconv.ParseFloat(strings.TrimSuffix(strings.TrimSuffix(s, ":1"), "x"), 64)
		if inRange := v >= 1 && v <= 1e6; err != nil || !inRange {
			return 0, fmt.Errorf("%q is not a factor from 1 to a million: write 2 for half the speed", s)
		}
		return v, nil
	}, formatFloat)
}

func parseFraction(s string) (float64, error) {
	v, ok := units.ParseFraction(s)
	if !ok || v > 1 {
		return 0, fmt.Errorf("%q is not a fraction from 0 to 1: write 5%% or 0.05", s)
	}
	return v, nil
}

func formatFloat(v float64) string { return strconv.FormatFloat(v, 'g', -1, 64) }

func parseSeed(s string) (int64, error) {
	n, err := strconv.ParseInt(s, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%q is not a seed: give a whole number", s)
	}
	return n, nil
}

func parseLimit(s string) (int64, error) {
	if strings.TrimSpace(s) == "inf" {
		return Unlimited, nil
	}
	n, err := units.ParseSize(s)
	return int64(n), err
}

func formatSize(n int64) string { return strings.ReplaceAll(units.Size(int(n)), " ", "") }
