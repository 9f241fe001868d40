package fabric

import (
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/model"
)

// A Message is what decides a message's ports and route. With four fields at most it stays in registers.
type Message struct {
	From, To int32
	Path     *Path
	// Port is the port for the network that the algorithm names. Only bulk data may have one.
	// It counts modulo the ports that there are. On a torus the numbers run through one rail's links first.
	Port coll.Port
}

// gpuPort comes after the memory port, if the machine has it. The network's follow.
const gpuPort = 1

func (f *Fabric) addPorts() {
	f.Ports = 1
	if f.Machine.Ports.GPU {
		f.Ports++
	}
	if f.Machine.Ports.Network != model.SharedPort && f.MayOccur(f.outermost) {
		f.firstPort = f.Ports
		f.Ports += f.rails * f.portsPerRail()
	}
}

// PortClass says what a port carries. A rank's only port carries all its messages.
func (f *Fabric) PortClass(port int) string {
	switch {
	case f.firstPort > 0 && port >= f.firstPort:
		return "network"
	case port == gpuPort:
		return "gpu"
	case f.firstPort > 0:
		return "memory"
	}
	return "shared"
}

func (f *Fabric) portsPerRail() int {
	if f.direct == nil {
		return 1
	}
	return 2 * len(f.direct.dimensions)
}

// PortsOf returns the sender's port that a message leaves by, and the receiver's that it enters by.
// bulk is set for the data of a rendezvous.
//
// Eager messages and requests between two ranks have the same ports whatever their
// memory, which keeps them in the order in which they must match.
func (f *Fabric) PortsOf(m Message, bulk bool) (out, in int) {
	switch {
	case m.Path.distance == f.outermost && f.firstPort > 0:
		first := f.firstPort + f.railOf(m)*f.portsPerRail()
		if f.direct != nil {
			out, in = f.direct.ends(f.Nodes[m.From], f.Nodes[m.To], m.Port)
		}
		return first + out, first + in
	case bulk && f.hasGPUPort(m.Path):
		return gpuPort, gpuPort
	}
	return 0, 0
}

func (f *Fabric) hasGPUPort(p *Path) bool {
	return f.Machine.Ports.GPU && p.memory == Device && p.distance != f.outermost
}

// ByPort returns for each port those of some paths whose data it may carry.
func (f *Fabric) ByPort(paths []*Path) [][]*Path {
	ports := make([][]*Path, f.Ports)
	for _, p := range paths {
		switch {
		case p.distance == f.outermost && f.firstPort > 0:
			for port := f.firstPort; port < f.Ports; port++ {
				ports[port] = append(ports[port], p)
			}
		case f.hasGPUPort(p):
			ports[gpuPort] = append(ports[gpuPort], p)
			if p.EagerLimit > 0 {
				ports[0] = append(ports[0], p)
			}
		default:
			ports[0] = append(ports[0], p)
		}
	}
	return ports
}

// MostPorts returns how many ports a rank of a machine can have.
func MostPorts(m *model.Machine) int {
	ports := 1
	if m.Ports.GPU {
		ports++
	}
	switch rails := max(1, m.NIC.Rails); m.Ports.Network {
	case model.PortPerNIC:
		ports += rails
	case model.PortPerLink:
		ports += rails * 2 * len(m.Topology.Dimensions)
	case model.SharedPort:
	}
	return ports
}
