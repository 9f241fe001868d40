package measure

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/collsim/collsim/cli/internal/study/calib"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/model"
)

// timeAt returns the time of the first point of at least a size.
func timeAt(points []calib.Point, bytes int) float64 {
	return points[slices.IndexFunc(points, func(p calib.Point) bool { return p.Bytes >= bytes })].Time
}

// curves returns what package calib fits, and the CPU time of a message.
func (l *link) curves() (curves []calib.Curve, overhead model.Time) {
	gaps := slices.Clone(l.stream)
	for i, p := range gaps { // what each message adds to the first
		gaps[i].Time = max((p.Time-timeAt(l.single, p.Bytes))/(window-1), p.Time/window/4)
	}
	name, device := fmt.Sprintf("%v memory, %v tier", l.memory, l.distance), l.memory == coll.CUDA
	return []calib.Curve{
		{Name: "exchange in " + name, Points: l.single, Distance: l.distance, Device: device},
		{Name: "stream in " + name, Points: gaps, Distance: l.distance, Device: device, Stream: true},
	}, max(rounded(min((l.paced[0].Time-l.idle[0].Time)/window, l.single[0].Time/2, gaps[0].Time/2)), model.Nanosecond)
}

func (c *calibration) fitLocalWork() {
	m, messages := &c.machine, c.links[0].single
	m.Reduce, m.Copy = rate(c.reduce, messages), rate(c.copy, messages)
	m.Tiers[model.Self] = &model.Tier{EagerLimit: model.Unlimited, Pieces: []model.Piece{{ // each end pays half
		Overhead: rounded(max(c.loopback[0].Time-c.copy[0].Time, 2e3) / 2), ByteOverhead: rate(c.loopback, messages) / 2,
	}}}
	if !c.Device {
		return
	}
	line := func(i int) model.Transfer {
		return model.Transfer{Latency: rounded(c.gpu[i][0].Time), ByteGap: perByte(c.gpu[i][0], c.gpu[i][1])}
	}
	m.GPU = &model.GPU{Launch: line(0).Latency, Reduce: line(0).ByteGap, HostToDevice: line(1), DeviceToHost: line(2),
		DeviceToDevice: line(3)}
}

func rounded(ps float64) model.Time { return model.Time(math.Round(ps/1e3)) * model.Nanosecond }

// perByte returns the slope between two points, as a rate of three digits.
func perByte(small, large calib.Point) model.PerByte {
	slope := max(large.Time-small.Time, large.Time/100) / float64(large.Bytes)
	ps, _ := units.ParsePerByte(fmt.Sprintf("%.3gGB/s", 1e3/slope)) // it is a rate above 0
	return model.PerByte(ps)
}

// rate returns one cost a byte for work that is several times faster within a
// cache than beyond it: the one that misses least, in proportion, the time of
// a message together with that work.
func rate(work, messages []calib.Point) (best model.PerByte) {
	least := math.Inf(1)
	for _, candidate := range work[1:] {
		cost, miss := perByte(work[0], candidate), 0.0
		for _, p := range work {
			message := timeAt(messages, p.Bytes)
			miss += math.Abs(math.Log((message + float64(cost)*float64(p.Bytes)) / (message + max(p.Time-work[0].Time, 0))))
		}
		if miss < least {
			best, least = cost, miss
		}
	}
	return best
}

// doubtsOfGPU says which of the costs of device memory cannot be trusted.
func (c *calibration) doubtsOfGPU() (notes []string) {
	if slices.ContainsFunc(c.links, func(l *link) bool { return c.sharesGPU(l.pair) }) {
		notes = append(notes, "two ranks shared one GPU, so the costs of messages between GPUs of a node "+
			"cannot be trusted: give each rank a GPU; "+
			"kernels and copies were measured by one rank at a time on it")
	}
	if c.Device && slices.ContainsFunc(c.gpu[:], func(p []calib.Point) bool { return p[1].Time < 1.5*p[0].Time }) {
		notes = append(notes, fmt.Sprintf("%s take the GPU little longer than a launch, "+
			"so its rates cannot be trusted: measure larger sizes", units.Size(c.gpu[0][1].Bytes)))
	}
	return notes
}

// roomyNode is the ranks of a machine that was measured on one host.
const roomyNode = 1024

func (c *calibration) fit(ctx context.Context) (*calib.Result, error) {
	info, all := c.team.Info(), &calib.Result{Machine: &c.machine}
	for _, host := range info.Hosts {
		if host == info.Hosts[0] {
			c.machine.RanksPerNode++
		}
	}
	if c.machine.RanksPerNode == len(info.Hosts) {
		c.machine.Nodes, c.machine.RanksPerNode = 1, max(roomyNode, len(info.Hosts))
		all.Notes = append(all.Notes,
			fmt.Sprintf("all ranks were on one host, so the machine is one node, of up to %d ranks that each have a core",
				c.machine.RanksPerNode))
	}
	// Until it is measured, the outermost tier is a guess that makes the machine whole.
	base := c.machine
	base.Tiers[model.Network] = model.Default().Machine().Tiers[model.Network]
	for _, l := range c.links {
		curves, overhead := l.curves()
		fitted, err := calib.Fit(ctx, curves, calib.Options{Base: &base, Overhead: overhead, EagerLimit: &l.eagerLimit})
		if err != nil {
			return nil, err
		}
		tier := fitted.Tiers[0]
		base, c.machine.Uncertainty = *fitted.Machine, fitted.Machine.Uncertainty
		if l.memory == coll.CUDA {
			c.machine.GPU.Tiers[l.distance] = tier.Tier
		} else {
			c.machine.Tiers[l.distance] = tier.Tier
		}
		all.Tiers, all.Comparisons = append(all.Tiers, tier), append(all.Comparisons, fitted.Comparisons...)
	}
	if info.Crowded > 0 {
		all.Notes = append(all.Notes, "ranks outnumbered cores, so these costs mean nothing")
	}
	all.Notes = append(all.Notes, c.doubtsOfGPU()...)
	c.machine.Name = c.Name
	c.machine.Source = strings.Join(append([]string{fmt.Sprintf("measured by collsim calibrate up to %s, on %v",
		units.Size(c.Largest), info)}, all.Notes...), "\n")
	return all, c.machine.Validate()
}
