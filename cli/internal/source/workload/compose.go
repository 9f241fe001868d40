package workload

import (
	"fmt"
	"slices"
	"strings"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/stream/order"
)

// A Job is a workload with a team, and an algorithm for each call.
type Job struct {
	*Workload
	// Team has what all calls share: the placement, the memory and the hardware.
	Team coll.Call
	// Bind returns the program for one call of a step.
	Bind func(s *Step, call coll.Call) (*coll.Program, error)
}

// Call returns the program of one group at a site.
func (j *Job) Call(site *Site, group coll.ActiveSet) (*coll.Program, error) {
	call, own := j.Team, &site.Call
	call.Collective, call.DType = own.Collective, j.DType
	call.Count, call.Counts = own.Count, own.Counts
	call.InPlace = own.InPlace
	if own.Collective.Rooted() {
		call.Root = group.Rank(own.Root)
	}
	if group != (coll.ActiveSet{Stride: 1, Size: call.Ranks}) {
		call.Set = group
	}
	p, err := j.Bind(site.Step, call)
	if err != nil {
		return nil, j.Errorf(site.Step, "%w", err)
	}
	return p, nil
}

// Program returns the whole workload. The places in its plan are those in Runs.
func (j *Job) Program() (*coll.Program, error) { return j.compose(j.Sites, j.Runs) }

// Alone returns one run of a site, with nothing else going on.
func (j *Job) Alone(site *Site) (*coll.Program, error) {
	return j.compose([]*Site{site}, []*Site{site})
}

func (j *Job) compose(sites, runs []*Site) (*coll.Program, error) {
	tasks := map[*Site]*order.Task{}
	lanes := map[*Step][]int{}
	var owners []*Site // of each call
	for i, site := range sites {
		task := &order.Task{First: len(owners), End: len(owners) + len(site.Groups), Lane: order.Foreground}
		owners = append(owners, slices.Repeat([]*Site{site}, len(site.Groups))...)
		if site.Background { // a lane for each site, so that a stage can send and receive at once
			task.Lane = order.Foreground + 1 + i
			lanes[site.Step] = append(lanes[site.Step], task.Lane)
		}
		if site.Kind == Compute {
			task.Duration = site.Duration
			task.Computes = func(rank int) bool { return j.Mesh.contains(site.scope, rank) }
		}
		tasks[site] = task
	}
	after := map[*Step][]int{}
	for site, task := range tasks {
		if after[site.Step] == nil {
			for _, other := range site.awaited {
				after[site.Step] = append(after[site.Step], lanes[other]...)
			}
		}
		task.After = after[site.Step]
	}
	plan := &order.Plan{Timed: true, Beside: j.Team.Memory != coll.Host}
	for _, site := range runs {
		plan.Tasks = append(plan.Tasks, tasks[site])
	}
	return coll.Compose(j.Team.Ranks, plan, len(owners), func(i int) (*coll.Program, error) {
		return j.Call(owners[i], owners[i].Groups[i-tasks[owners[i]].First])
	})
}

// Along names the axes of a collective or a send.
func (w *Workload) Along(s *Step) string {
	var names []string
	for _, axis := range s.axes {
		names = append(names, w.Mesh[axis].Name)
	}
	return strings.Join(names, "+")
}

// Distinct returns the groups of a site whose calls differ from those in seen, and adds them to
// it. Calls of one step are alike if their ranks share nodes in the same way.
func (j *Job) Distinct(site *Site, seen map[string]bool) (groups []coll.ActiveSet) {
	for _, group := range site.Groups {
		var pattern []int
		numbers := map[int]int{}
		for i := 0; j.Team.Nodes != nil && i < group.Size; i++ {
			node := j.Team.Nodes[group.Rank(i)]
			if _, known := numbers[node]; !known {
				numbers[node] = len(numbers)
			}
			pattern = append(pattern, numbers[node])
		}
		if key := fmt.Sprint(site.index, pattern); !seen[key] {
			seen[key] = true
			groups = append(groups, group)
		}
	}
	return groups
}
