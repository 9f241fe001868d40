package flow

import "github.com/collsim/collsim/internal/base/heap"

// A Timetable is a Solver whose flows are announced before they start, under the caller's numbers.
type Timetable struct {
	solver    *Solver
	announced []announced // by the caller's number
	starts    []start     // heap
	numbers   []int32     // by ID
}

type announced struct {
	route        []int32
	bytes, limit float64
}

type start struct {
	time   float64
	number int32
}

func sooner(a, b *start) bool { return a.time < b.time }

// NewTimetable returns a timetable for links with the given capacities.
func NewTimetable(capacities []float64) *Timetable { return &Timetable{solver: New(capacities)} }

// Add announces a flow that starts at a time. Its route must stay as it is until then.
func (t *Timetable) Add(number int32, at float64, route []int32, bytes, limit float64) {
	for int(number) >= len(t.announced) {
		t.announced = append(t.announced, announced{})
	}
	t.announced[number] = announced{route, bytes, limit}
	t.starts = heap.Push(t.starts, start{at, number}, sooner)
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
// that ends there, and returns how many flows the solver has looked at since the last call.
func (t *Timetable) Advance(now float64, ended func(number int32, at float64, slowed bool)) (work int) {
	t.solver.Advance(now, func(id ID, slowed bool) { ended(t.numbers[id], now, slowed) })
	for len(t.starts) > 0 && t.starts[0].time <= now {
		var next start
		t.starts, next = heap.Pop(t.starts, sooner)
		f := &t.announced[next.number]
		id := t.solver.Start(f.route, f.bytes, f.limit)
		if int(id) == len(t.numbers) {
			t.numbers = append(t.numbers, 0)
		}
		t.numbers[id] = next.number
	}
	work = t.solver.work
	t.solver.work = 0
	return work
}
