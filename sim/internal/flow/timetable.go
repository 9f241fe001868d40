package flow

// A Timetable is a Solver whose flows are announced before they start.
type Timetable struct {
	solver    *Solver
	announced []announced // by the caller's number
	starts    starts
}

type announced struct {
	route        []int32
	bytes, limit float64
}

type start struct {
	time   float64
	number int32
}

// starts is a heap by time, spelled out because every flow passes through it.
type starts []start

func (h *starts) push(s start) {
	*h = append(*h, s)
	all, i := *h, len(*h)-1
	for ; i > 0 && s.time < all[(i-1)/2].time; i = (i - 1) / 2 {
		all[i] = all[(i-1)/2]
	}
	all[i] = s
}

func (h *starts) pop() start {
	all, n := *h, len(*h)-1
	first, last := all[0], all[n]
	i := 0
	for child := 1; child < n; i, child = child, 2*child+1 {
		if child+1 < n {
			child += one(all[child+1].time < all[child].time)
		}
		if last.time <= all[child].time {
			break
		}
		all[i] = all[child]
	}
	all[i], *h = last, all[:n]
	return first
}

// NewTimetable returns a timetable for links with the given capacities.
func NewTimetable(capacities []float64) *Timetable { return &Timetable{solver: New(capacities)} }

// Add announces a flow that starts at a time. Its route must stay as it is until then.
func (t *Timetable) Add(number int32, at float64, route []int32, bytes, limit float64) {
	for int(number) >= len(t.announced) {
		t.announced = append(t.announced, announced{})
	}
	t.announced[number] = announced{route, bytes, limit}
	t.starts.push(start{at, number})
}

// Next returns when a flow next starts or ends; +Inf if none does.
func (t *Timetable) Next() float64 {
	next := t.solver.Next()
	if len(t.starts) > 0 && t.starts[0].time < next {
		return t.starts[0].time
	}
	return next
}

// Advance moves the clock to now, which is not after Next. It calls ended for each flow
// that ends there, and returns how many bundles the solver has looked at since the last call.
func (t *Timetable) Advance(now float64, ended func(number int32, at float64, slowed bool)) (work int) {
	t.solver.Advance(now, func(number int32, slowed bool) { ended(number, now, slowed) })
	for len(t.starts) > 0 && t.starts[0].time <= now {
		next := t.starts.pop()
		f := &t.announced[next.number]
		t.solver.Start(next.number, f.route, f.bytes, f.limit)
	}
	work = t.solver.work
	t.solver.work = 0
	return work
}
