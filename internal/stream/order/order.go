// Package order says in which order a composed program makes its calls and
// computes, and keeps the times at which a simulation has done so.
package order

// A Plan lists tasks in one order for all ranks, and each rank passes over those
// that it has no part in. A task waits only for earlier ones, so no plan can deadlock.
type Plan struct {
	Tasks []*Task
	// Beside has computations run beside a rank's messages, as on a GPU. Otherwise they hold its CPU.
	Beside bool
	// Timed has ranks mark the start and the end of each task, for a [Log].
	Timed bool
}

// A Task is a computation, or some calls that run at once. A plan may list it many times.
type Task struct {
	// First and End delimit its calls among those of the program.
	First, End int
	// Computes, if set, tells the ranks that compute for Duration picoseconds.
	Computes func(rank int) bool
	Duration int64
	// Lane is Foreground or any higher number. On a rank, a task starts after the earlier
	// ones of the foreground, of its own lane, and of the lanes in After.
	Lane  int
	After []int
}

// Foreground is the lane that all later tasks wait for.
const Foreground = 0

// A Mark is a moment at which a rank starts or ends a task. Times are picoseconds.
type Mark struct {
	// Place is the task's index in the plan.
	Place int
	At    int64
}

// A Log has for each rank its marks in the order of time: the first with some place
// is a start, and the second the end. Different ranks may be written at the same time.
type Log [][]Mark
