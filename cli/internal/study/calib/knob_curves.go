package calib

import (
	"math"
	"math/bits"

	"github.com/collsim/collsim/model"
)

// This file builds the factors by which costs change with the size.

// curve returns one with a knot at each doubling, by the exponents of its first size, of
// that at which it is 1, and of its last.
func (b *builder) curve(what string, first, anchor, last int, step float64) model.Curve {
	logs := make([]float64, last-first+1)
	for i := 1; i < len(logs); i++ {
		logs[i] = logs[i-1] + b.turn(what, first+i, step)
	}
	c := make(model.Curve, len(logs))
	for i := range c {
		factor := math.Exp(logs[i] - logs[anchor-first])
		c[i] = model.Knot{Bytes: 1 << (first + i), Factor: b.round(min(max(factor, 0.01), 100))}
	}
	return b.trim(c)
}

// workCurve returns the factors on local work, which gets no faster as it outgrows the caches.
func (b *builder) workCurve() model.Curve {
	const first, last, usualStep = 14, 26, 0.06
	c := make(model.Curve, last-first+1)
	factor, common := 1.0, b.factor("work", firm)
	for i := last; i >= first; i-- {
		c[i-first] = model.Knot{Bytes: 1 << i, Factor: b.round(max(factor, 0.01))}
		factor /= 1 + usualStep*common*math.Exp(b.turn("work step", i, 1.5*loose))
	}
	return b.trim(c)
}

// latencyCurve returns the factors on L, which grows with the size.
func (b *builder) latencyCurve() model.Curve {
	c, choice := model.Curve{{Bytes: 16, Factor: 1}}, b.protocols[b.kind]
	last, common := 18, b.factor("L at all sizes", loose)
	if choice.mover == model.Pulled {
		last = bits.Len64(uint64(min(choice.limit, 1<<last))) - 1
	}
	for exponent, factor := 5, 1.0; exponent <= last; exponent++ {
		factor += common * usualDelay(b.kind, choice, 1<<exponent) * math.Exp(b.turn("L by size", exponent, loose))
		c = append(c, model.Knot{Bytes: 1 << exponent, Factor: b.round(min(factor, 100))})
	}
	return c
}

// wireCurve lets no short message be faster than the fastest long one, which shows the rate of the NIC.
func (b *builder) wireCurve() model.Curve {
	const long = 64 << 10
	first, step := 17, curveStep
	if b.streams[b.kind] {
		first, step = 8, tight // a stream shows the rate at each size by itself
	}
	c, fastest := b.curve("G by size", first, 22, 22, step), math.Inf(1)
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
	most, half := usualOpposed*b.factor("opposed", loose), usualOpposedBytes*b.factor("opposed bytes", loose)
	if b.protocols[b.kind].mover == model.Pushed {
		half *= usualOpposedOnTCP / usualOpposedBytes
	}
	for bytes := int64(16 << 10); bytes <= 256<<20; bytes *= 4 {
		share := float64(bytes) / (float64(bytes) + half)
		c = append(c, model.Knot{Bytes: bytes, Factor: b.round(1 + min(most, 10)*share)})
	}
	return c
}
