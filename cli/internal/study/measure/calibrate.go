package measure

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/collsim/collsim/cli/internal/study/calib"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/real"
)

// Settings say how much a calibration measures.
type Settings struct {
	real.Options
	// Runs is how often each time is measured, and Largest the size of the largest message.
	Runs, Largest int
	// Device adds the costs of CUDA memory.
	Device bool
	// Name is that of the machine.
	Name string
	// Beside, if set, is measured in the same runs. The machine owes nothing to it.
	Beside *Validation
}

// The least and the most of [Settings.Largest].
const (
	leastLargest = 4 << 10
	mostLargest  = 4 << 30
)

// Validate reports a setting that is out of range.
func (s *Settings) Validate() error {
	if s.Largest < leastLargest || s.Largest > mostLargest {
		return fmt.Errorf("the largest message cannot have %s: give %s to %s", units.Size(s.Largest),
			units.Size(leastLargest), units.Size(mostLargest))
	}
	if s.Runs < 1 || s.Runs > 1000 {
		return fmt.Errorf("%d runs are not possible: give 1 to 1000", s.Runs)
	}
	return nil
}

// A link is what is measured between rank 0 and one peer, in one memory space.
type link struct {
	pair
	distance                    model.Distance
	eagerLimit                  int64
	single, stream, idle, paced []calib.Point
}

// A calibration gathers the measurements of one team.
type calibration struct {
	Settings
	team  Team
	links []*link
	batch batch
	// The local work on the host, and on a GPU.
	reduce, copy, loopback []calib.Point
	gpu                    [4][]calib.Point
	machine                model.Machine
}

// Calibrate measures between rank 0 and the first other rank on its host, and the
// first on another host. Its result has the machine, and how well that fits the messages.
func Calibrate(ctx context.Context, team Team, s Settings) (*calib.Result, error) {
	hosts := team.Info().Hosts
	if err := s.Validate(); err != nil {
		return nil, err
	}
	if len(hosts) < 2 {
		return nil, errors.New("one rank has nobody to send to: give Config.Ranks 2 or more")
	}
	if s.Beside != nil { // it need not go beyond those calls
		races := s.Beside.Races
		s.Largest = min(max(races[len(races)-1].Bytes, 16*leastLargest), s.Largest)
	}
	c := &calibration{Settings: s, team: team}
	for memory := coll.Host; memory == coll.Host || memory == coll.CUDA && s.Device; memory++ {
		for _, distance := range []model.Distance{model.Node, model.Network} {
			if i := slices.IndexFunc(hosts[1:], func(h int) bool {
				return (h == hosts[0]) == (distance == model.Node)
			}); i >= 0 {
				p := pair{ranks: len(hosts), peer: i + 1, memory: memory}
				c.links = append(c.links, &link{pair: p, distance: distance})
			}
		}
	}
	// Those in device memory go first, so that UCX starts with a GPU's context.
	for _, l := range slices.Backward(c.links) {
		if err := c.planLink(l); err != nil {
			return nil, err
		}
	}
	c.planLocalWork()
	if s.Beside != nil {
		c.batch = append(c.batch, s.Beside.batch()...)
	}
	if err := c.batch.run(team, s.Runs, s.Options); err != nil || !team.Leads() {
		return nil, err
	}
	c.fitLocalWork()
	return c.fit(ctx)
}

// sizes returns the powers of two from 8, and if halfway is set also the sizes between them.
func sizes(largest int, halfway bool) (all []int) {
	for size := 8; size <= largest; size *= 2 {
		all = append(all, size)
		if halfway && size*3/2 <= largest {
			all = append(all, size*3/2)
		}
	}
	return all
}

// probe adds a program at some sizes to the batch, and returns the points that running that will fill in.
func (c *calibration) probe(program func(bytes int) *coll.Program, sizes ...int) []calib.Point {
	points := make([]calib.Point, len(sizes))
	for i, size := range sizes {
		c.batch = append(c.batch, entry{program(size), size, func(s sample) {
			points[i] = calib.Point{Bytes: size, Time: s.median()}
		}})
	}
	return points
}

func (c *calibration) planLink(l *link) (err error) {
	const largestStream, pause = 64 << 10, int64(20 * model.Microsecond)
	if l.eagerLimit, err = c.findEagerLimit(l.pair); err != nil {
		return err
	}
	lone := sizes(c.Largest, true)
	if limit := int(l.eagerLimit); limit > lone[0] && limit < c.Largest {
		lone = slices.Compact(slices.Sorted(slices.Values(append(lone, limit, limit+element))))
	}
	l.single, l.stream = c.probe(l.exchange(1), lone...),
		c.probe(l.exchange(window), sizes(min(c.Largest, largestStream), false)...)
	l.idle = c.probe(func(int) *coll.Program { return l.pauses(pause, false) }, element)
	l.paced = c.probe(func(int) *coll.Program { return l.pauses(pause, true) }, element)
	return nil
}

// findEagerLimit returns the size up to which a send completes without its receive. It looks at
// what the transport does, not at how long it takes, so a busy machine gives the same answer.
func (c *calibration) findEagerLimit(p pair) (int64, error) {
	waits := func(bytes int) (bool, error) {
		results, err := c.team.Run([]*coll.Program{p.early(bytes)}, real.Options{Repeats: 1, Warmup: -1, Timeline: true})
		if err != nil {
			return false, err
		}
		late := 0
		if timeline := results[0].Timeline; timeline != nil && timeline[0][0].End > timeline[0][len(timeline[0])-2].Start {
			late = 1
		}
		late, err = c.team.Agree(late)
		return late == 1, err
	}
	eager, waiting := 0, 0
	for size := element; waiting == 0 || waiting-eager > element; {
		switch late, err := waits(size); {
		case err != nil:
			return 0, err
		case late:
			waiting = size
		case waiting == 0 && 2*size > c.Largest:
			return model.Unlimited, nil
		default:
			eager = size
		}
		size *= 2
		if waiting > 0 {
			size = (eager + waiting) / 2 &^ (element - 1)
		}
	}
	return int64(eager), nil
}

// sharesGPU reports whether the ranks of a pair, which have run a probe, work on one GPU.
func (c *calibration) sharesGPU(p pair) bool {
	devices := c.team.Info().Devices
	return p.memory == coll.CUDA && devices != nil && devices[0] == devices[p.peer]
}

func (c *calibration) planLocalWork() {
	host, all := c.links[0], sizes(c.Largest, false)
	c.reduce, c.copy = c.probe(host.local(coll.OpReduce, third, outgoing), all...),
		c.probe(host.local(coll.OpCopy, third, outgoing), all...)
	c.loopback = c.probe(host.loopback, all...)
	if !c.Device {
		return
	}
	p := c.links[len(c.links)-1].pair
	p.alone = c.sharesGPU(p)
	for i, program := range []func(int) *coll.Program{
		p.local(coll.OpReduce, third, outgoing), p.local(coll.OpCopy, third, onHost), p.local(coll.OpCopy, onHost, third),
		p.local(coll.OpCopy, third, outgoing),
	} {
		c.gpu[i] = c.probe(program, all[0], all[len(all)-1])
	}
}
