package plots

import (
	"fmt"
	"math"
	"strconv"

	"gonum.org/v1/plot"

	"github.com/collsim/collsim/internal/base/units"
)

// dress labels an axis whose range is that of the data.
func (q Quantity) dress(axis *plot.Axis) {
	axis.Label.Text = [...]string{"message size", "ranks", "time", "bus bandwidth (GB/s)", "error of the prediction"}[q]
	axis.Label.TextStyle.Font, axis.Tick.Label.Font = sans(10).Font, sans(9).Font
	if axis.Min > axis.Max { // no data
		axis.Min, axis.Max = 1, 1
	}
	switch q {
	case Bandwidth:
		axis.Min = 0
		axis.Max = max(1, 1.05*axis.Max)
		axis.Tick.Marker = plot.TickerFunc(gigabyteTicks)
	case Miss:
		dressMiss(axis)
	case Picoseconds:
		axis.Min, axis.Max = axis.Min/1.5, axis.Max*1.5
		axis.Scale, axis.Tick.Marker = plot.LogScale{}, plot.TickerFunc(timeTicks)
	case Bytes, Ranks:
		if axis.Max < 2*axis.Min {
			axis.Min, axis.Max = axis.Min/2, axis.Max*2
		}
		label := strconv.Itoa
		if q == Bytes {
			label = units.Size
		}
		axis.Scale = plot.LogScale{}
		axis.Tick.Marker = plot.TickerFunc(func(lo, hi float64) []plot.Tick { return binaryTicks(lo, hi, label) })
	}
}

// binaryTicks marks the powers of two, and labels up to nine of them.
func binaryTicks(lo, hi float64, label func(int) string) []plot.Tick {
	first, last := max(0, int(math.Ceil(math.Log2(lo)))), int(math.Log2(hi))
	var ticks []plot.Tick
	for e := first; e <= last; e++ {
		tick := plot.Tick{Value: math.Ldexp(1, e)}
		if (e-first)%((last-first)/9+1) == 0 {
			tick.Label = label(1 << e)
		}
		ticks = append(ticks, tick)
	}
	return ticks
}

var timeUnits = [...]string{"ps", "ns", "µs", "ms", "s"}

// timeTicks labels the powers of ten, and on a short axis their doubles and halves too.
func timeTicks(lo, hi float64) []plot.Tick {
	var ticks []plot.Tick
	for e := max(0, int(math.Log10(lo))); math.Pow10(e) <= hi; e++ {
		for digit := 1; digit < 10; digit++ {
			tick, unit := plot.Tick{Value: float64(digit) * math.Pow10(e)}, min(e/3, 4)
			if digit == 1 || hi/lo < 300 && (digit == 2 || digit == 5) || hi/lo < 5 {
				tick.Label = fmt.Sprintf("%.0f %s", tick.Value/math.Pow10(3*unit), timeUnits[unit])
			}
			if tick.Value >= lo && tick.Value <= hi {
				ticks = append(ticks, tick)
			}
		}
	}
	return ticks
}

func gigabyteTicks(_, hi float64) []plot.Tick { return linearTicks(hi, 1e9) }

// linearTicks steps from 0 by 1, 2 or 5 times a power of ten, and labels in multiples of a unit.
func linearTicks(hi, unit float64) plot.ConstantTicks {
	step := math.Pow10(int(math.Floor(math.Log10(hi / 8))))
	for _, factor := range []float64{2, 2.5, 2} {
		if hi/step > 8 {
			step *= factor
		}
	}
	var ticks []plot.Tick
	for i := 0.0; i*step <= hi; i++ {
		ticks = append(ticks, plot.Tick{Value: i * step, Label: strconv.FormatFloat(i*step/unit, 'g', 8, 64)})
	}
	return ticks
}
