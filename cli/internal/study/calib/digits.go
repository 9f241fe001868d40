package calib

import (
	"fmt"
	"strconv"

	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/model"
)

// finish returns the machine for some settings, as it is written to a file.
func (p *plan) finish(x []float64) *model.Machine {
	b := builder{plan: p, x: x}
	return b.machine()
}

func threeDigits(v float64) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'g', 3, 64), 64) // it is a number
	return rounded
}

func (b *builder) round(v float64) float64 {
	if b.rough {
		return v
	}
	return threeDigits(v)
}

func roundRate(cost float64) model.PerByte {
	ps, _ := units.ParsePerByte(fmt.Sprintf("%gGB/s", threeDigits(1e3/cost))) // it is a rate above 0
	return model.PerByte(ps)
}

// trim drops the knots of a finished curve that change nothing.
func (b *builder) trim(c model.Curve) (kept model.Curve) {
	if b.rough {
		return c
	}
	for i, k := range c {
		if k.Factor != c[max(i-1, 0)].Factor || k.Factor != c[min(i+1, len(c)-1)].Factor {
			kept = append(kept, k)
		}
	}
	if kept == nil && c.At(0) != 1 {
		return c[:1]
	}
	return kept
}
