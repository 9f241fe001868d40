package fabric

import (
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/model"
)

// A Pair stands for the messages from one rank to another that have the same path and port.
type Pair struct {
	From, To int32
	Memory   Memory
	Port     coll.Port
}

// A Usage is how some pairs use the links of a fabric.
type Usage struct {
	fabric *Fabric
	pairs  []Pair
	// routes has the links of each pair that can limit a flow, and delays the latency that its route adds.
	routes [][]int32
	delays []delays
	users  []int32 // by link
}

// Use returns the usage of pairs that are all different.
func (f *Fabric) Use(pairs []Pair) *Usage {
	u := &Usage{fabric: f, pairs: pairs, users: make([]int32, len(f.Capacities))}
	u.routes = make([][]int32, len(pairs))
	u.delays = make([]delays, len(pairs))
	var links []int32
	for i, s := range pairs {
		first := len(links)
		links, u.delays[i].data = f.Route(links, f.messageOf(s))
		u.delays[i].data += f.Reach(f.messageOf(s).Path, s.From, s.To)
		u.routes[i] = links[first:]
		u.delays[i].request, u.delays[i].reply = f.controlDelay(s.From, s.To), f.controlDelay(s.To, s.From)
	}
	u.dropRoomy()
	for _, route := range u.routes {
		for _, link := range route {
			u.users[link]++
		}
	}
	return u
}

// delays are those of the three messages of a rendezvous.
type delays struct{ data, request, reply model.Time }

func (f *Fabric) messageOf(s Pair) Message {
	return Message{From: s.From, To: s.To, Path: f.Path(s.From, s.To, s.Memory), Port: s.Port}
}

func (f *Fabric) controlDelay(from, to int32) (delay model.Time) {
	if f.Delays() {
		_, delay = f.Route(nil, Message{From: from, To: to, Path: f.Path(from, to, Host)})
	}
	return delay + f.Reach(f.Path(from, to, Host), from, to)
}

// isBetweenNICs reports whether a link is one of the topology's.
func (f *Fabric) isBetweenNICs(link int32) bool {
	return int(link) < f.rails*f.perRail && int(link)%f.perRail >= f.nicLinks && f.nicLinks > 0
}

// dropRoomy leaves out the links of the topology that have room for all the NICs which feed them.
func (u *Usage) dropRoomy() {
	const rounding = 1e-9
	f := u.fabric
	fed, counted := make([]float64, len(f.Capacities)), map[[2]int32]bool{}
	for _, route := range u.routes {
		nic := int32(0)
		for _, link := range route {
			if !f.isBetweenNICs(link) {
				nic = link
			} else if !counted[[2]int32{link, nic}] {
				counted[[2]int32{link, nic}] = true
				fed[link] += f.Capacities[nic]
			}
		}
	}
	for i, route := range u.routes {
		u.routes[i] = slices.DeleteFunc(route, func(link int32) bool {
			return f.isBetweenNICs(link) && fed[link] <= f.Capacities[link]*(1+rounding)
		})
	}
}

// Repeats reports whether this usage is a smaller one over and over. Pair i must then meet
// just what the smaller's pair i does, counted round and round, and share it with as many others.
// It is false if either is nil.
func (u *Usage) Repeats(small *Usage) bool {
	if u == nil || small == nil {
		return false
	}
	f, g := u.fabric, small.fabric
	if f.fullest != g.fullest || f.Ports != g.Ports || f.direct != nil {
		return false
	}
	images := make([]int32, len(f.Capacities)) // each link's counterpart, plus 1
	for i, route := range u.routes {
		j := i % len(small.routes)
		if u.delays[i] != small.delays[j] || len(route) != len(small.routes[j]) ||
			f.endsOf(u.pairs[i]) != g.endsOf(small.pairs[j]) {
			return false
		}
		for hop, link := range route {
			image := small.routes[j][hop]
			if images[link] == 0 {
				images[link] = image + 1
			}
			if images[link] != image+1 || u.users[link] != small.users[image] || f.Capacities[link] != g.Capacities[image] {
				return false
			}
		}
	}
	return true
}

// ends is what a pair meets apart from links.
type ends struct {
	distance, out, in int
	from, to          seat
}

func (f *Fabric) endsOf(s Pair) (e ends) {
	e.distance = f.Distance(s.From, s.To)
	e.out, e.in = f.PortsOf(f.messageOf(s), true)
	if f.seats != nil {
		e.from, e.to = f.seats[s.From], f.seats[s.To]
	}
	return e
}
