package sim

import (
	"fmt"
	"math"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/fabric"
	"github.com/collsim/collsim/internal/stream/packed"
	"github.com/collsim/collsim/model"
)

// This file prices what a rank does alone, and applies the what-ifs that disturb it.

// work returns the duration of a reduction or a copy.
func (c *common) work(kind coll.OpKind, flags packed.Flags, bytes int64) model.Time {
	m, spaces := c.fabric.Machine, flags&c.knownFlags&^packed.Packs
	switch {
	case spaces == 0 && kind == coll.OpReduce:
		return c.fabric.Work(m.Reduce, bytes)
	case spaces == 0:
		return c.fabric.Work(m.Copy, bytes)
	case m.GPU == nil:
		fail(fabric.ErrNoGPU)
	case kind == coll.OpReduce:
		return m.GPU.Launch + m.GPU.Reduce.For(bytes)
	}
	transfer := &m.GPU.DeviceToDevice
	switch spaces {
	case packed.Device:
		transfer = &m.GPU.HostToDevice
	case packed.FromDevice:
		transfer = &m.GPU.DeviceToHost
	default:
	}
	d := transfer.Latency + transfer.ByteGap.For(bytes)
	if flags&packed.Packs != 0 {
		d += m.GPU.Launch
	}
	return d
}

// whatIf makes ranks late or slow.
type whatIf struct {
	*model.WhatIf
	// slowness is by rank, and nil if all CPUs run at their nominal speed.
	slowness []float64
	isLate   bool // some rank may be
}

func newWhatIf(given *model.WhatIf, ranks int) (whatIf, error) {
	w := whatIf{WhatIf: given, isLate: given.Skew > 0 || len(given.Late) > 0}
	highest := 0
	for rank := range w.SlowRanks {
		highest = max(highest, rank)
	}
	for rank := range w.Late {
		highest = max(highest, rank)
	}
	if highest >= ranks {
		return w, fmt.Errorf("rank %d cannot be slow or late in a team of %d: give 0 to %d", highest, ranks, ranks-1)
	}
	if len(w.SlowRanks) > 0 || w.Noise > 0 {
		w.slowness = make([]float64, ranks)
		for rank := range w.slowness {
			w.slowness[rank] = max(1, w.SlowRanks[rank])
		}
	}
	return w, nil
}

// random returns a number between 0 and 1 that depends on the seed and the arguments alone.
func (w *whatIf) random(rank int32, t model.Time) float64 {
	return (float64(fabric.Hash(w.Seed, int64(rank), int64(t))>>12) + 0.5) / (1 << 52)
}

// arrival returns when a rank enters the call.
func (w *whatIf) arrival(rank int32) model.Time {
	return w.Late[int(rank)] + model.PerByte(w.random(rank, -1)).For(int64(w.Skew))
}

// stretch returns how long a rank's CPU takes for work of nominal length d that starts at t.
func (w *whatIf) stretch(rank int32, t, d model.Time) model.Time {
	factor := w.slowness[rank]
	if w.Noise > 0 {
		factor *= 1 - float64(w.Noise*math.Log(w.random(rank, t)))
	}
	return model.PerByte(factor).For(int64(d))
}
