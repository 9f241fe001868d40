package model

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/collsim/collsim/internal/base/schema"
	"github.com/collsim/collsim/internal/base/suggest"
)

// A Level cuts a node into equal groups of cores, such as NUMA domains. The
// innermost level at which two ranks are in one group prices their messages.
type Level struct {
	Name string
	// Count is the number of groups in a node.
	Count int
	// Tier and GPUTier are the costs from host and from device memory. One that
	// is nil is the same as the next further out.
	Tier, GPUTier *Tier
}

// mostLevels is how many levels a machine may add to the four that all have.
const mostLevels = 6

// AllLevels returns the machine's own levels among self, socket, node and network,
// innermost first. The first and the last, which do not divide a node, have a Count of 0.
func (m *Machine) AllLevels() []Level {
	gpu := cmp.Or(m.GPU, &GPU{})
	fixed := func(d Distance, count int) Level { return Level{d.String(), count, m.Tiers[d], gpu.Tiers[d]} }
	inside := append(slices.Clone(m.Levels), fixed(Socket, max(1, m.Sockets)), fixed(Node, 1))
	slices.SortStableFunc(inside, innerFirst)
	return slices.Concat([]Level{fixed(Self, 0)}, inside, []Level{fixed(Network, 0)})
}

func innerFirst(a, b Level) int { return b.Count - a.Count }

// TierOf returns the costs at the first of some levels, from host or device memory, or nil.
func TierOf(levels []Level, device bool) *Tier {
	for _, l := range levels {
		if t := l.tier(device); t != nil {
			return t
		}
	}
	return nil
}

func (l Level) tier(device bool) *Tier {
	if device {
		return l.GPUTier
	}
	return l.Tier
}

// Seating says where a node's ranks sit.
type Seating struct {
	cores, turns int
}

// Seating returns the seating of a job whose fullest node has so many ranks.
func (m *Machine) Seating(fullest int) Seating {
	turns := 1
	for _, l := range m.AllLevels() {
		if l.Name == m.DealOver {
			turns = max(1, l.Count)
		}
	}
	cores := max(1, fullest, m.RanksPerNode, m.Cores)
	return Seating{(cores + turns - 1) / turns * turns, turns}
}

// Group returns which of count equal groups of cores holds a node's i-th rank.
func (s Seating) Group(i, count int) int {
	core := i%s.turns*(s.cores/s.turns) + i/s.turns
	return core * count / s.cores
}

// Ports says which messages have queues of their own, so that a rank moves them at the
// same time as others. All other messages go through the rank's memory port.
type Ports struct {
	// GPU gives a port to rendezvous data from device memory that stays in its node.
	GPU     bool
	Network NetworkPorts
}

// NetworkPorts says how many ports a rank has for messages between nodes.
type NetworkPorts uint8

// The choices.
const (
	SharedPort  NetworkPorts = iota // none of their own
	PortPerNIC                      // one for each rail
	PortPerLink                     // one for each link of a torus, on each rail
)

var networkPortNames = []string{"shared", "per_nic", "per_link"}

func (p *Ports) schema() schema.Section {
	return schema.Section{
		schema.Key("gpu", schema.Switch(&p.GPU, "shared", "own")),
		schema.Key("network", schema.Choice(&p.Network, networkPortNames...)),
	}
}

// levelsSchema binds the names and counts of the levels. Their costs are among the tiers.
func (m *Machine) levelsSchema() schema.Value {
	counts := map[string]int{}
	for _, l := range m.Levels {
		counts[l.Name] = l.Count
	}
	count := func(n *int) schema.Value { return schema.Int(n, 2, 1024) }
	names := schema.Map(&counts, parseLevelName, func(name string) string { return name }, count)
	return schema.Checked(names, func() error {
		if len(counts) > mostLevels {
			return fmt.Errorf("there are %d levels: keep %d at most", len(counts), mostLevels)
		}
		for name, count := range counts {
			m.Levels = append(m.Levels, Level{Name: name, Count: count})
		}
		slices.SortFunc(m.Levels, func(a, b Level) int { return cmp.Or(innerFirst(a, b), cmp.Compare(a.Name, b.Name)) })
		return nil
	})
}

var levelName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]*$`)

func parseLevelName(name string) (string, error) {
	switch {
	case name == Socket.String():
		return "", errors.New("every machine has the level socket: give their number with the key sockets")
	case slices.Contains(distanceNames[:], name):
		return "", fmt.Errorf("every machine has the level %s: choose another name", name)
	case !levelName.MatchString(name) || name == "from":
		return "", fmt.Errorf("%q cannot name a level: write a word such as numa or l3", name)
	}
	return name, nil
}

// checkLevels refuses levels that do not nest, and keys that name what the machine lacks.
func (m *Machine) checkLevels() error {
	all := m.AllLevels()
	inside := all[1 : len(all)-2]
	var names []string
	for i, l := range inside {
		names = append(names, l.Name)
		if l.GPUTier != nil && m.GPU == nil {
			return fmt.Errorf("the level %s has a GPUTier, and the machine no GPU: add one", l.Name)
		}
		if i == 0 {
			continue
		}
		inner := inside[i-1]
		if inner.Count > l.Count && inner.Count%l.Count == 0 {
			continue
		}
		blamed := inner.Name
		if blamed == Socket.String() {
			blamed = l.Name
		}
		return &schema.Error{Path: "levels." + blamed, Err: fmt.Errorf(
			"%d of %s and %d of %s in a node do not nest: make one count a larger multiple of the other",
			inner.Count, inner.Name, l.Count, l.Name)}
	}
	switch {
	case m.DealOver != "" && !slices.Contains(names, m.DealOver):
		return &schema.Error{Path: "deal_over", Err: suggest.Unknown("level", m.DealOver, names)}
	case int(m.Ports.Network) >= len(networkPortNames):
		return errors.New("the network's ports are unknown: use the constants of package model")
	case m.Ports.Network == PortPerLink && m.Topology.Shape != Torus:
		return &schema.Error{Path: "ports.network", Err: errors.New(
			"only the nodes of a torus have several links: write per_nic, or set topology.kind to torus")}
	}
	return nil
}

// tiers visits each tier that the machine gives, with the path of its keys.
func (m *Machine) tiers(visit func(string, *Tier) bool) {
	for _, device := range []bool{false, true} {
		for _, l := range m.AllLevels() {
			if t := l.tier(device); t != nil && !visit(tierKey(l, device), t) {
				return
			}
		}
	}
}

func tierKey(l Level, device bool) string {
	if device {
		return "gpu.tiers." + l.Name
	}
	return "tiers." + l.Name
}
