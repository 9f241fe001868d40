package calib

import (
	"math"
	"math/bits"

	"github.com/collsim/collsim/model"
)

// This file builds the factors by which costs change with the size.

// earlierCurves returns those that an earlier fit found for the current kind, if it had the same mover.
func (b *builder) earlierCurves() model.SizeCurves {
	if t := b.earlier(b.kind); t != nil && t.Rendezvous == b.protocols[b.kind].mover {
		return t.BySize
	}
	return model.SizeCurves{}
}

// curve returns one with a knot at each doubling, by the exponents of its first size, of
// that at which it is 1, and of its last. It starts from the shape of an earlier one.
func (b *builder) curve(what string, earlier model.Curve, first, anchor, last int, step float64) model.Curve {
	logs := make([]float64, last-first+1)
	for i := 1; i < len(logs); i++ {
		logs[i] = logs[i-1] + b.turn(what, first+i, step)
	}
	c := make(model.Curve, len(logs))
	for i := range c {
		factor := math.Exp(logs[i]-logs[anchor-first]) * earlier.At(1<<(first+i)) / earlier.At(1<<anchor)
		c[i] = model.Knot{Bytes: 1 << (first + i), Factor: b.round(min(max(factor, 0.01), 100))}
	}
	return b.trim(c)
}

// leastStep keeps a step of an earlier curve open to change, where rounding has taken it away.
const leastStep = 0.005

// workCurve returns the factors on local work, which gets no faster as it outgrows the caches.
func (b *builder) workCurve() model.Curve {
	const first, last, usualStep = 14, 26, 0.06
	c := make(model.Curve, last-first+1)
	factor, common := 1.0, b.factor("work", firm)
	for i := last; i >= first; i-- {
		c[i-first] = model.Knot{Bytes: 1 << i, Factor: b.round(max(factor, 0.01))}
		step := usualStep
		if old := b.start.WorkBySize; old != nil && b.isRefit() {
			step = max(old.At(1<<i)/old.At(1<<(i-1))-1, leastStep)
		}
		factor /= 1 + step*common*math.Exp(b.turn("work step", i, 1.5*loose))
	}
	return b.trim(c)
}

// latencyCurve returns the factors on L, which grows with the size.
func (b *builder) latencyCurve() model.Curve {
	c, choice := model.Curve{{Bytes: 16, Factor: 1}}, b.protocols[b.kind]
	last, common := 18, b.factor("L at all sizes", loose)
	old := b.earlierCurves().Latency
	if choice.mover == model.Pulled {
		last = bits.Len64(uint64(min(choice.limit, 1<<last))) - 1
	}
	for exponent, factor := 5, 1.0; exponent <= last; exponent++ {
		step := usualDelay(b.kind, choice, 1<<exponent)
		if len(old) > 0 && 1<<exponent <= old[len(old)-1].Bytes {
			step = max(old.At(1<<exponent)-old.At(1<<(exponent-1)), leastStep)
		}
		factor += common * step * math.Exp(b.turn("L by size", exponent, loose))
		c = append(c, model.Knot{Bytes: 1 << exponent, Factor: b.round(min(factor, 100))})
	}
	return c
}

// wireCurve lets no short message be faster than the fastest long one, which shows the rate of the NIC.
func (b *builder) wireCurve() model.Curve {
	const long = 64 << 10
	first, step := 17, curveStep
	if old := b.earlierCurves().Wire; b.streams[b.kind] || old != nil && old[0].Bytes < 1<<first {
		first, step = 8, tight // a stream shows the rate at each size by itself
	}
	c, fastest := b.curve("G by size", b.earlierCurves().Wire, first, 22, 22, step), math.Inf(1)
	for _, k := range c {
		if k.Bytes >= long {
			fastest = min(fastest, k.Factor)
		}
	}
	for i := range c {
		c[i].Factor = max(c[i].Factor, min(fastest, c.At(long)))
	}
	return b.trim(c)
}

func (b *builder) opposedCurve() (c model.Curve) {
	more, later := b.factor("opposed", loose), b.factor("opposed bytes", loose)
	old := b.earlierCurves().Opposed
	half := usualOpposedBytes * later
	if b.protocols[b.kind].mover == model.Pushed {
		half *= usualOpposedOnTCP / usualOpposedBytes
	}
	for bytes := int64(16 << 10); bytes <= 256<<20; bytes *= 4 {
		extra := min(usualOpposed*more, 10) * (float64(bytes) / (float64(bytes) + half))
		if old != nil {
			extra = min((old.At(int64(float64(bytes)/later))-1)*more, 10)
		}
		c = append(c, model.Knot{Bytes: bytes, Factor: b.round(1 + extra)})
	}
	return c
}
