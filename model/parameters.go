package model

import "github.com/collsim/collsim/coll"

// A Parameter is one cost of a machine: a time in picoseconds, or picoseconds for each byte.
type Parameter struct {
	// Key is its path in a machine file, such as "tiers.network.from.256B.L".
	Key string
	// Min and Max bound what real hardware has. A value of 0, which turns a cost off, is below them.
	Min, Max float64

	field field
}

// Value returns what the machine has now.
func (p Parameter) Value() float64 { return p.field.get() }

// Set changes the machine, and any other that shares the parameter's tier. A time is rounded.
func (p Parameter) Set(value float64) {
	if p.field.time != nil {
		*p.field.time = PerByte(value).For(1)
	} else {
		*p.field.rate = PerByte(value)
	}
}

// Parameters lists the costs that the machine has a place for, so that a solver
// can vary them without knowing what they mean. Counts, sizes and what-ifs are not among them.
func (m *Machine) Parameters() []Parameter {
	var all []Parameter
	time := func(key string, t *Time) { // 0.1 ns to 0.1 s
		all = append(all, Parameter{key, 100, 1e11, field{time: t}})
	}
	rate := func(key string, c *PerByte) { // 100 TB/s to 1 MB/s
		all = append(all, Parameter{key, 0.01, 1e6, field{rate: c}})
	}
	transfer := func(key string, t *Transfer) {
		time(key+".latency", &t.Latency)
		rate(key+".bandwidth", &t.ByteGap)
	}
	rate("reduce", &m.Reduce)
	rate("copy", &m.Copy)
	rate("page_faults.mapped", &m.PageFaults.Mapped)
	rate("page_faults.heap", &m.PageFaults.Heap)
	for tier, t := range m.tiers {
		for i := range t.Pieces {
			p := &t.Pieces[i]
			key := tier + ".from." + formatSize(p.From)
			time(key+".L", &p.Latency)
			time(key+".o", &p.Overhead)
			time(key+".g", &p.Gap)
			rate(key+".G", &p.ByteGap)
			rate(key+".O", &p.ByteOverhead)
		}
		if t.Shared > 0 {
			rate(tier+".shared", &t.Shared)
		}
		if t.Receive != nil {
			time(tier+".receive.o", &t.Receive.Overhead)
			rate(tier+".receive.O", &t.Receive.ByteOverhead)
		}
		time(tier+".setup", &t.Setup)
		if t.Rendezvous == Pulled {
			rate(tier+".pull.copy", &t.Pull.Copy)
			rate(tier+".pull.fresh", &t.Pull.Fresh)
			rate(tier+".pull.readers", &t.Pull.Readers)
			rate(tier+".pull.group", &t.Pull.Group)
			rate(tier+".pull.uplink", &t.Pull.Uplink)
		}
	}
	if g := m.GPU; g != nil {
		time("gpu.launch", &g.Launch)
		rate("gpu.reduce", &g.Reduce)
		transfer("gpu.host_to_device", &g.HostToDevice)
		transfer("gpu.device_to_host", &g.DeviceToHost)
		transfer("gpu.device_to_device", &g.DeviceToDevice)
	}
	if m.GPU != nil && m.GPU.Kernel != nil {
		k := m.GPU.Kernel
		time("gpu.kernel.launch", &k.Launch)
		rate("gpu.kernel.block.memory", &k.Memory)
		rate("gpu.kernel.block.link", &k.Link)
		for protocol := coll.LL; protocol <= coll.Simple; protocol++ {
			key, s := "gpu.kernel."+protocol.String(), k.Of(protocol)
			time(key+".node.o", &s.Node.Overhead)
			time(key+".node.L", &s.Node.Latency)
			time(key+".network.o", &s.Network.Overhead)
			time(key+".network.L", &s.Network.Latency)
			rate(key+".node.G", &s.Node.ByteGap)
			rate(key+".network.G", &s.Network.ByteGap)
		}
		if k.Switch != (Transfer{}) {
			transfer("gpu.kernel.switch", &k.Switch)
		}
	}
	if m.Topology.Shape == Unshared {
		return all
	}
	rate("nic.bandwidth", &m.NIC.ByteGap)
	if m.NIC.Rails > 1 && !m.NIC.Striped {
		transfer("nic.crossing", &m.NIC.Crossing)
	}
	if m.Topology.Shape != Switch {
		rate("topology.bandwidth", &m.Topology.ByteGap)
		time("topology.hop_latency", &m.Topology.HopLatency)
	}
	return all
}
