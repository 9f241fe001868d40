package real

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/real/internal/host"
	"github.com/collsim/collsim/real/internal/job"
)

// Info describes where a team runs.
type Info struct {
	// Transport is the transport's name, and once a program has run its version too.
	Transport string
	// Hosts gives the host of each rank, numbered from 0.
	Hosts []int
	// Crowded is the number of ranks on a host that has fewer Cores for them, or
	// 0. Times then tell of the scheduler, and not of the algorithm.
	Crowded, Cores int
	// GPU names the device of the first rank that has used one. Staged is set if
	// any rank's messages pass through host memory.
	GPU    string
	Staged bool
	// Devices gives the GPU of each rank, numbered from 0, or -1 for a rank that has used none.
	Devices []int
}

// SharesGPU reports whether two ranks have used the same GPU. Their work on it then takes
// turns, and times tell of the driver's scheduler.
func (i Info) SharesGPU() bool {
	used := slices.DeleteFunc(slices.Sorted(slices.Values(i.Devices)), func(device int) bool { return device < 0 })
	return len(slices.Compact(used)) < len(used)
}

// Info describes the team.
func (t *Team) Info() Info {
	info := t.info
	info.Hosts, info.Devices = slices.Clone(info.Hosts), slices.Clone(info.Devices)
	return info
}

// noteDevices numbers the GPUs that the ranks have opened.
func (t *Team) noteDevices(all []inventory) {
	numbers := map[string]int{"": -1}
	t.info.Devices = make([]int, len(all))
	for id, have := range all {
		if _, seen := numbers[have.GPU]; !seen {
			numbers[have.GPU] = len(numbers) - 1
		}
		t.info.Devices[id] = numbers[have.GPU]
		t.info.GPU = cmp.Or(t.info.GPU, have.GPUName)
	}
}

// hostOf is what a rank tells the others of its host.
type hostOf struct {
	Identity string
	// Cores lists those that it may use, if the system tells; Usable counts them in any case.
	Cores  []int
	Usable int
}

// spin is how long a rank with a core to itself polls. Waking up takes tens of microseconds.
const spin = 5 * time.Millisecond

// settle finds out which ranks share a host, and gives each a core if there are enough.
func (t *Team) settle() (err error) {
	c := &t.config
	mine := hostOf{host.Identity(), host.Cores(), runtime.GOMAXPROCS(0)}
	label := fmt.Sprintf("%d ranks on %v, staged %t, protocol %d", c.Ranks, c.Transport, c.Stage, protocol)
	step := job.Step{Label: label}
	if t.hosts, err = gather(t, step, func(*rank) (hostOf, error) { return mine, nil }); err != nil {
		return err
	}
	t.info = Info{Transport: c.Transport.String(), Hosts: make([]int, c.Ranks)}
	numbers := map[string]int{}
	var mates [][]int
	for id, h := range t.hosts {
		if _, seen := numbers[h.Identity]; !seen {
			numbers[h.Identity], mates = len(mates), append(mates, nil)
		}
		t.info.Hosts[id] = numbers[h.Identity]
		mates[t.info.Hosts[id]] = append(mates[t.info.Hosts[id]], id)
	}
	cores := make([]int, len(mates))
	for i, ids := range mates {
		if cores[i] = t.countCores(ids); cores[i] < len(ids) {
			t.info.Crowded, t.info.Cores = len(ids), cores[i]
		}
	}
	return t.together(job.Step{Label: "settle"}, func(r *rank) error {
		here := t.info.Hosts[r.id]
		r.onHost = slices.Index(mates[here], r.id)
		r.aligned = len(mates) == 1 && t.info.Crowded == 0
		if cores[here] < len(mates[here]) {
			return nil
		}
		r.Spin = spin
		// Unless a launcher has bound the ranks, two could spin in turns on one core.
		if len(mine.Cores) > r.onHost && !slices.ContainsFunc(mates[here], func(id int) bool {
			return !slices.Equal(t.hosts[id].Cores, mine.Cores)
		}) {
			runtime.LockOSThread()
			host.Pin(mine.Cores[r.onHost])
		}
		return nil
	})
}

// countCores returns how many cores the ranks of one host have between them.
func (t *Team) countCores(ids []int) int {
	first := t.hosts[ids[0]]
	if t.config.Transport == InProc || first.Cores == nil {
		return min(first.Usable, runtime.NumCPU())
	}
	all := map[int]bool{}
	for _, id := range ids {
		for _, core := range t.hosts[id].Cores {
			all[core] = true
		}
		if h := t.hosts[id]; h.Usable < len(h.Cores) { // a control group's quota
			return h.Usable
		}
	}
	return len(all)
}

// String describes the team in a line.
func (i Info) String() string {
	text := fmt.Sprintf("%s, %s on %s", i.Transport, units.Plural(len(i.Hosts), "rank"),
		units.Plural(slices.Max(append([]int{0}, i.Hosts...))+1, "host"))
	switch {
	case i.GPU == "":
		return text
	case i.Staged:
		return text + "; " + i.GPU + ", staged through pinned memory"
	case i.Transport == InProc.String():
		return text + "; " + i.GPU + ", copied from device to device"
	}
	return text + "; " + i.GPU + ", device pointers handed to UCX"
}
