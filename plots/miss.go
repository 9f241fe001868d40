package plots

import (
	"fmt"
	"math"

	"gonum.org/v1/plot"
)

// dressMiss has an axis show percentages, from -10% to +10% at least.
func dressMiss(axis *plot.Axis) {
	axis.Min, axis.Max = min(-0.1, 1.1*axis.Min), max(0.1, 1.1*axis.Max)
	axis.Tick.Marker = plot.TickerFunc(func(lo, hi float64) (ticks []plot.Tick) {
		step := math.Pow10(int(math.Floor(math.Log10((hi - lo) / 8))))
		for _, factor := range []float64{2, 2.5, 2} {
			if (hi-lo)/step > 8 {
				step *= factor
			}
		}
		for i := int(math.Ceil(lo / step)); float64(i)*step <= hi; i++ {
			tick := plot.Tick{Value: float64(i) * step, Label: "0"}
			if i != 0 {
				tick.Label = fmt.Sprintf("%+.0f%%", 100*tick.Value)
			}
			ticks = append(ticks, tick)
		}
		return ticks
	})
}
