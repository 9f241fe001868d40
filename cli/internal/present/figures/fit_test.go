package figures_test

import (
	"reflect"
	"testing"

	"github.com/collsim/collsim/cli/internal/present/figures"
	"github.com/collsim/collsim/cli/internal/study/calib"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/plots"
)

func TestAFitOfManyCurvesHasOneSeriesForEachAlgorithm(t *testing.T) {
	curve := func(family string, ranks, bytes int, predicted float64) calib.Comparison {
		row := calib.Residual{Point: calib.Point{Bytes: bytes, Time: 4}, Predicted: predicted}
		return calib.Comparison{Family: family, Ranks: ranks, Residuals: calib.Residuals{row}}
	}
	r := &calib.Result{Machine: &model.Machine{}}
	for ranks := 2; ranks <= 6; ranks++ {
		r.Comparisons = append(r.Comparisons, curve("barrier tree", ranks, 0, 4))
	}
	if panels := figures.OfFit(r).Rows[0]; len(panels) != 1 || panels[0].X != plots.Ranks {
		t.Errorf("barriers have the panels %+v", panels)
	}
	r.Comparisons = append(r.Comparisons, curve("bcast tree", 2, 8, 2), curve("bcast tree", 4, 8, 3),
		curve("bcast tree", 4, 8, 7))
	f := figures.OfFit(r)
	got := []any{f.Series, f.Rows[0][0].Curves[1], f.Rows[0][1].Curves[1]}
	want := []any{
		[]string{"barrier tree", "bcast tree"},
		[]plots.Point{{X: 8, Y: -0.25}}, []plots.Point{{X: 2, Y: -0.5}, {X: 4, Y: 0.25}},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
