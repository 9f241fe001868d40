package model_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/model"
)

// withLevels names its levels after the tiers that need them.
const withLevels = `format: collsim-machine
version: 1
tiers:
  l3: {L: 1ns, shared: 9GB/s}
  numa: {L: 2ns, from: {1K: {L: 3ns}}}
  socket: {L: 4ns}
  node: {L: 5ns}
  network: {L: 6ns, G: 1GB/s}
gpu: {tiers: {numa: {L: 7ns, S: 0}}}
sockets: 2
ranks_per_node: 64
levels:
  numa: 4
  l3: 16
deal_over: numa
ports:
  gpu: own
  network: per_nic
nic: {rails: 2, crossing: {latency: 1us}}
`

func TestLevelsAndPortsSurviveWriting(t *testing.T) {
	m, unused, err := model.InspectMachine(strings.NewReader(withLevels), "m")
	if err != nil || unused != nil {
		t.Fatal(err, unused)
	}
	var text strings.Builder
	if err := m.Write(&text); err != nil {
		t.Fatal(err)
	}
	again := testkit.Must(model.ReadMachine(strings.NewReader(text.String()), "m"))(t)
	if !reflect.DeepEqual(again, m) || m.Levels[0].Name != "l3" || m.Levels[1].GPUTier.Pieces[0].Latency != 7000 {
		t.Errorf("%+v comes back as %+v from\n%s", m, again, &text)
	}
	added := testkit.Must(m.With("levels.die=8", "tiers.die.o=1ns"))(t)
	if p := added.Levels[1].Tier.Pieces[0]; p.Latency != 2000 || p.Overhead != 1000 {
		t.Errorf("a new level starts as %+v, want the costs of the next further out", p)
	}
}

func TestABadLevelOrPortIsAnErrorWithItsLine(t *testing.T) {
	for _, c := range [][3]string{
		{"l3: 16", "l3: 6", "m:14: levels.l3: 6 of l3 and 4 of numa in a node do not nest"},
		{"numa: 4", "numa: 2", "m:13: levels.numa: 2 of numa and 2 of socket"},
		{"sockets: 2", "sockets: 8", "ok"},
		{"sockets: 2", "sockets: 32", "ok"},
		{"sockets: 2", "sockets: 3", "m:13: levels.numa"},
		{"l3: 16", "l3: 0", "m:14: levels.l3"},
		{"l3: 16", "socket: 16", "m:14: levels: every machine has the level socket"},
		{"l3: 16", "l/3: 16", "m:14: levels: \"l/3\" cannot name a level"},
		{"numa: 4", "nuna: 4", "m:5: tiers: unknown key \"numa\""},
		{"deal_over: numa", "deal_over: num", "m:15: deal_over: unknown level \"num\""},
		{"gpu: own", "nvlink: own", "m:17: ports: unknown key"},
		{"per_nic", "each", "m:18: ports.network: unknown value"},
		{"per_nic", "per_link", "m:18: ports.network: only the nodes of a torus"},
	} {
		got := "ok"
		if _, err := model.ReadMachine(strings.NewReader(strings.Replace(withLevels, c[0], c[1], 1)), "m"); err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, c[2]) {
			t.Errorf("%s gives %s, want %s", c[1], got, c[2])
		}
	}
}

func TestLevelsAndPortsWithoutEffectAreNamed(t *testing.T) {
	m := testkit.Must(model.ReadMachine(strings.NewReader(withLevels), "m"))(t)
	for override, key := range map[string]string{
		"tiers.l3=null":        "levels.l3",
		"ranks_per_node=16":    "tiers.l3",
		"ranks_per_node=4":     "deal_over",
		"ranks_per_node=1":     "ports.gpu",
		"cores=8":              "cores",
		"gpu.tiers.numa.S=inf": "ports.gpu",
		"nodes=1":              "ports.network",
		"nic.rails=1":          "nic.crossing",
		"nic.use=striped":      "nic.crossing",
	} {
		unused := testkit.Must(m.With(override))(t).Unused(nil)
		if !slices.ContainsFunc(unused, func(u model.Unused) bool { return u.Key == key }) {
			t.Errorf("with %s, %s is not among %v", override, key, unused)
		}
	}
}

func TestAParameterIsWhatItsKeyNames(t *testing.T) {
	machines := []*model.Machine{testkit.Must(model.ReadMachine(strings.NewReader(withLevels), "m"))(t)}
	for _, name := range model.PresetNames() {
		machines = append(machines, testkit.Must(model.Preset(name))(t))
	}
	for _, m := range machines {
		for i, p := range m.Parameters() {
			if v := p.Value(); v != 0 && (v < p.Min || v > p.Max) {
				t.Errorf("%s of %v is %v, outside its bounds", p.Key, m, v)
			}
			changed := testkit.Must(m.With(p.Key + "=" + units.ExactTime(4321)))(t)
			own := testkit.Must(m.With())(t)
			own.Parameters()[i].Set(4321)
			if got, set := changed.Parameters()[i].Value(), own.Parameters()[i].Value(); got != 4321 || set != 4321 {
				t.Errorf("%s of %v is %v by its key and %v by Set, want 4321", p.Key, m, got, set)
			}
		}
	}
}
