package figures

import (
	"context"
	"fmt"

	"github.com/collsim/collsim/cli/internal/study/explain"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/plots"
	"github.com/collsim/collsim/sim"
)

// The figures of single runs.
const (
	Timeline = "timeline"
	Links    = "links"
	Traffic  = "traffic"
)

// OfRuns returns the named figure, by default the timeline, with a panel for each account. It
// simulates them again where it needs their activities, which an account does not keep.
func OfRuns(ctx context.Context, name string, h Heading, m model.Model, accounts ...*explain.Account) (plots.Drawing,
	error) {
	timeline := &plots.Timeline{Title: h.Title, Subtitle: h.Subtitle}
	loads, matrix := &plots.Loads{Title: h.Title, Subtitle: h.Subtitle},
		&plots.Matrix{Title: h.Title, Subtitle: h.Subtitle}
	for cause := range sim.Lateness + 1 {
		timeline.Kinds = append(timeline.Kinds, cause.String())
	}
	var end model.Time
	for _, a := range accounts {
		end = max(end, a.Time)
	}
	for _, a := range accounts {
		var observe func(*coll.Activity)
		switch title := fmt.Sprintf("%s: %v", a.Name, a.Time); name {
		case Links:
			loads.Lists = append(loads.Lists, linkList(title, a))
			continue
		case Traffic:
			traffic := plots.NewTraffic(title, a.Program.Ranks())
			matrix.Runs, observe = append(matrix.Runs, traffic), func(a *coll.Activity) {
				if a.Kind == coll.OpSend && a.Message != 0 && !a.Control {
					traffic.Add(a.Rank, a.Peer, a.Bytes)
				}
			}
		default:
			chart := plots.NewChart(title, a.Program.Ranks(), float64(end))
			for _, step := range a.Path {
				chart.Path = append(chart.Path,
					plots.Stretch{Kind: int(step.Cause), Rank: step.Rank, Start: float64(step.Start), End: float64(step.End)})
			}
			timeline.Charts, observe = append(timeline.Charts, chart), onChart(chart)
		}
		if _, err := sim.Run(ctx, a.Program, m, sim.Options{Observe: observe}); err != nil {
			return nil, err
		}
	}
	switch name {
	case Links:
		return loads, nil
	case Traffic:
		return matrix, nil
	}
	return timeline, nil
}

func linkList(title string, a *explain.Account) plots.LinkList {
	list := plots.LinkList{Title: title}
	for _, link := range a.Links {
		list.Links = append(list.Links, plots.Link{Name: link.Name, Bytes: float64(link.Bytes), Share: a.Load(link)})
	}
	return list
}

// onChart returns an observer that draws each activity.
func onChart(chart *plots.Chart) func(*coll.Activity) {
	sends := map[int64]plots.Stretch{} // in flight; nil once the chart has too many
	return func(a *coll.Activity) {
		s := plots.Stretch{Kind: int(causeOf(a)), Rank: a.Rank, Start: float64(a.Start), End: float64(a.End)}
		if a.Track != coll.InTrack {
			chart.Add(s, a.Track < 0)
		}
		switch {
		case a.Message == 0 || a.Control || sends == nil:
		case a.Kind == coll.OpSend:
			sends[a.Message] = s
		case !chart.Connect(sends[a.Message], s):
			sends = nil
		}
	}
}

// causeOf returns what an activity would count as on the critical path.
func causeOf(a *coll.Activity) sim.Cause {
	switch {
	case a.Control:
		return sim.Rendezvous
	case a.Track < 0:
		return sim.Bandwidth
	case a.Kind == coll.OpReduce:
		return sim.Reduction
	case a.Kind == coll.OpCopy:
		return sim.Copying
	case a.Kind == coll.OpCalc:
		return sim.Computation
	}
	return sim.Overhead
}
