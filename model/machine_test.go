package model_test

import (
	"bytes"
	"fmt"
	"log"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/model"
)

const head = "format: collsim-machine\nversion: 1\n"

func read(text string) (*model.Machine, error) {
	return model.ReadMachine(strings.NewReader(text), "m.yaml")
}

func ExampleMachine_With() {
	preset, err := model.Preset("infiniband")
	if err != nil {
		log.Fatal(err)
	}
	m, err := preset.With("nodes=64", "tiers.network.L=1.2us")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(m.Capacity(), m.Tiers.At(model.Network).At(1).Lone(1))
	// Output: 2048 1.460 µs
}

func TestUnitsAndPieces(t *testing.T) {
	m := testkit.Must(read("\ufeff" + strings.ReplaceAll(head+`
tiers:
  network:
    L: 1.2 us
    G: 200Gb/s
    O: 1GiB/s
    S: 16K
    from:
      1MiB: {G: 50GB/s}
      4096: {L: 2us, o: 0.1us}
`, "\n", "\r\n")))(t)
	want := &model.Tier{EagerLimit: 16384, Pieces: []model.Piece{
		{From: 0, Latency: 1200000, ByteGap: 40, ByteOverhead: 1e12 / (1 << 30)},
		{From: 4096, Latency: 2000000, Overhead: 100000, ByteGap: 40, ByteOverhead: 1e12 / (1 << 30)},
		{From: 1 << 20, Latency: 2000000, Overhead: 100000, ByteGap: 20, ByteOverhead: 1e12 / (1 << 30)},
	}}
	if got := m.Tiers.At(model.Self); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if tier := m.Tiers[model.Network]; tier.At(4095).From != 0 || tier.At(4096).From != 4096 {
		t.Error("a piece does not start at its own size")
	}
}

func TestErrorsNameLineAndRemedy(t *testing.T) {
	const tier = "tiers: {network: {L: 1us}}\n"
	for text, want := range map[string]string{
		"":                                        "m.yaml is empty",
		tier:                                      `m.yaml:1: this is not a collsim-machine file`,
		head:                                      "no tiers",
		head + tier + "nodez: 3":                  `m.yaml:4: unknown key "nodez": did you mean "nodes"?`,
		head + tier + "nodes: -3":                 "m.yaml:4: nodes:",
		head + tier + "nodes:":                    "m.yaml:4: nodes: this takes one value",
		head + tier + "nodes: 1\nnodes: 2":        "m.yaml:5: the key nodes is given twice",
		head + tier + "reduce: 10gb/s":            `m.yaml:4: reduce: "10gb/s" is not a rate`,
		head + tier + "reduce: 0GB/s":             "give a rate above 0",
		head + tier + "---\nnodes: 2":             "second document",
		head + tier + "nic: 2":                    "m.yaml:4: nic: this is not a section",
		head + tier + "topology: {down: 4}":       "m.yaml:4: topology: the key kind is missing",
		head + tier + "topology: {kind: torus}":   "m.yaml:4: topology: a torus needs",
		head + tier + "what_if: {noise: .nan}":    "what_if.noise",
		head + tier + "what_if: &a {skew: *a}":    "what_if.skew",
		head + "tiers:\n\tnode: {}":               "line 4",
		head + "tiers:\n  node:\n    L: 1.2":      "m.yaml:5: tiers.node.L: 1.2 has no unit",
		head + "tiers:\n  node:\n    L: 1GB/s":    "m.yaml:5: tiers.node.L:",
		head + "tiers: {network: {shared: 1ns}}":  `unknown key "shared"`,
		head + "tiers: {node: {from: {1K: 3us}}}": "tiers.node.from.1KiB: this is not a section",

		"format: collsim-machine\nversion: 2\nnovelty: 1": "m.yaml:2: the file has version 2, and " +
			"this collsim reads up to 1: upgrade",
	} {
		if _, err := read(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

func TestWriteThenReadChangesNothing(t *testing.T) {
	for _, name := range model.PresetNames() {
		m := testkit.Must(testkit.Must(model.Preset(name))(t).With(
			"placement=[0, 1, 0]", "topology.links=[[node0, a], [a, node1, 3Gb/s]]", "tiers.socket.from.1M.o=0",
			"copy=0.123456789ns",
			"what_if={slow_links: {node0/up: 2}, slow_ranks: {0: 1.5x}, late_ranks: {1: 3us}, noise: 5%, seed: -4}"))(t)
		var file bytes.Buffer
		if err := m.Write(&file); err != nil {
			t.Fatal(err)
		}
		if back := testkit.Must(read(file.String()))(t); !reflect.DeepEqual(back, m) {
			t.Errorf("%s changes on its way through\n%s", name, &file)
		}
		if m.Name != name || !strings.Contains(m.Source, "estimates") {
			t.Errorf("%s is named %q, and has the source %q", name, m.Name, m.Source)
		}
	}
}

func TestOverrides(t *testing.T) {
	base := model.Default().Machine()
	m := testkit.Must(base.With("tiers.node.L=1ns", "tiers.node.o=2ns"))(t)
	want := base.Tiers[model.Network].Pieces[0]
	want.Latency, want.Overhead = 1000, 2000
	if got := m.Tiers.At(model.Socket).Pieces[0]; got != want || base.Tiers[model.Node] != nil {
		t.Errorf("got %+v, want %+v with the original unchanged", got, want)
	}
	for override, want := range map[string]string{
		"nodes": "no value", "nodes=": "no valid value", "tiers.netwrk.L=1us": `did you mean "network"`,
		"nic.rails=0": "nic.rails:", "name.x=1": "name:",
	} {
		if _, err := base.With(override); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", override, err, want)
		}
	}
}

func TestOverrideFindsAPieceInAnySpelling(t *testing.T) {
	base := testkit.Must(read(head + "tiers: {network: {L: 1ns, from: {64K: {L: 2ns}}}}"))(t)
	for _, size := range []string{"64K", "64KiB", "65536"} {
		m := testkit.Must(base.With("tiers.network.from."+size+".o=3ns", "tiers.network.from.1M.g=4ns",
			"tiers.network.from.1024K.L=5ns"))(t)
		want := []model.Piece{{Latency: 1000}, {From: 1 << 16, Latency: 2000, Overhead: 3000},
			{From: 1 << 20, Latency: 5000, Overhead: 3000, Gap: 4000}}
		if got := m.Tiers[model.Network].Pieces; !slices.Equal(got, want) {
			t.Errorf("%s gives %+v, want %+v", size, got, want)
		}
	}
}

func TestAnOverrideHoldsAtAllSizes(t *testing.T) {
	base := testkit.Must(read(head + "tiers: {network: {L: 1ns, from: {1K: {L: 2ns, o: 1ns}, 1M: {L: 3ns}}}}"))(t)
	for overrides, want := range map[string][3]model.Time{
		"tiers.network.L=9ns":                             {9000, 9000, 9000},
		"tiers.socket.L=9ns":                              {9000, 9000, 9000},
		"tiers.network.from.0.L=9ns":                      {9000, 2000, 3000},
		"tiers.network.L=9ns tiers.network.from.1M.L=5ns": {9000, 9000, 5000},
		"tiers.network.from.1M.L=5ns tiers.network.L=9ns": {9000, 9000, 5000},
	} {
		tier := testkit.Must(base.With(strings.Fields(overrides)...))(t).Tiers.At(model.Socket)
		got := [3]model.Time{tier.At(0).Latency, tier.At(1 << 10).Latency, tier.At(1 << 20).Latency}
		if got != want || tier.At(1<<20).Overhead != 1000 {
			t.Errorf("%s gives %+v, want the latencies %v", overrides, tier.Pieces, want)
		}
	}
}

func TestWhatPastingLeavesIsNamed(t *testing.T) {
	const tier = "tiers:\n  network:\n    L: 1us\n"
	for text, want := range map[string]string{
		"```yaml\n" + head + tier + "```\n":                "m.yaml:1: this is a Markdown code fence",
		head + tier + "```\n":                              "m.yaml:6: this is a Markdown code fence",
		head + strings.ReplaceAll(tier, "  ", "\u00a0 "):   "m.yaml:4: this line has a no-break space",
		strings.ReplaceAll(head+tier, " ", "\u00a0"):       "m.yaml:1: this line has a no-break space",
		head + tier + "\u200bnodes: 2":                     "U+200B",
		head + "name: a\u00a0b\n" + tier + "nodez: 2":      "unknown key",
		"format: collsim-schedule\nversion: 1\nranks: 2\n": "this is a collsim-schedule file",
	} {
		if _, err := read(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

func TestATierWithNothingInItIsLeftOut(t *testing.T) {
	m := testkit.Must(read(head + "gpu:\ntiers:\n  self: {}\n  node:\n    # L: 1ns\n  network: {L: 1us}"))(t)
	if m.GPU != nil || m.Tiers[model.Node] != nil || m.Tiers[model.Self] == nil {
		t.Errorf("got the GPU %v and the tiers %v, want self and network alone", m.GPU, m.Tiers)
	}
	if m = testkit.Must(m.With("tiers.network=null"))(t); m.Tiers[model.Network] != nil || m.Tiers[model.Self] == nil {
		t.Errorf("got the tiers %v, want self alone", m.Tiers)
	}
}

func TestValidateChecksMachinesMadeInGo(t *testing.T) {
	for i, spoil := range []func(*model.Machine){
		func(m *model.Machine) { m.Reduce = -1 },
		func(m *model.Machine) { m.Tiers[model.Self] = &model.Tier{} },
		func(m *model.Machine) { m.Tiers[model.Network].Pieces[0].Latency = -1 },
		func(m *model.Machine) { m.Topology.Shape = 99 },
		func(m *model.Machine) { m.WhatIf.SlowRanks = map[int]float64{0: 0.5} },
	} {
		m := model.Default().Machine()
		spoil(m)
		if m.Validate() == nil {
			t.Errorf("case %d passes", i)
		}
	}
}

func TestPlace(t *testing.T) {
	m := &model.Machine{Nodes: 3, RanksPerNode: 2, Cyclic: true}
	if got := testkit.Must(m.Place(5))(t); !slices.Equal(got, []int{0, 1, 2, 0, 1}) {
		t.Errorf("got %v", got)
	}
	if _, err := m.Place(7); err == nil || !strings.Contains(err.Error(), "nodes=4") {
		t.Errorf("got %v, want the number of nodes that would do", err)
	}
}
