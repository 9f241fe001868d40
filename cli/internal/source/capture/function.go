package capture

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"math"
	"os"
	"reflect"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/remark"
)

// Options say how to build and run a C function.
type Options struct {
	// Function and Collective are needed where the file leaves a doubt.
	Function   string
	Collective *coll.Collective
	// Flags go to the compiler, and may name further sources.
	Flags []string
	// Timeout is how long one call may take to record.
	Timeout time.Duration
}

// DefaultTimeout holds where the options give none.
const DefaultTimeout = 20 * time.Second

// mostRanks is the largest team that is recorded.
const mostRanks = 4096

// callsInRow is how many calls are recorded of code that keeps state or depends on timing.
const callsInRow = 3

// wrapped are the C library's functions that the recorder stands in for, and forbidden those that it cannot follow.
var (
	wrapped = []string{
		"malloc", "calloc", "realloc", "aligned_alloc", "posix_memalign", "free", "memcpy", "memmove", "memset", "memcmp",
		"exit", "abort", "__assert_fail", "sleep", "usleep", "nanosleep",
	}
	forbidden = []string{
		"fork", "vfork", "system", "popen", "pthread_create", "thrd_create", "mmap", "mmap64", "shmat", "memalign",
		"bcopy", "bzero", "bcmp", "mempcpy", "memchr", "GOMP_parallel", "__kmpc_fork_call",
	}
	unsteady = []string{"time", "clock", "clock_gettime", "gettimeofday", "rand", "random", "drand48", "getpid"}
)

// A cFunction is a user's function with the arguments of an MPI collective.
type cFunction struct {
	*library
	*pool
	alg       *coll.Algorithm
	function  *function
	signature signature
	dtype     *coll.DType
	timeout   time.Duration
	byClang   bool
}

// Compile builds the function in a C file. The caller closes the source.
func Compile(ctx context.Context, path string, o Options) (*Source, error) {
	w, err := newWorkshop(ctx)
	if err != nil {
		return nil, err
	}
	defer w.remove()
	f := &cFunction{timeout: cmp.Or(o.Timeout, DefaultTimeout)}
	var group errgroup.Group
	group.Go(func() error {
		return w.compileRecorder([]string{
			"wire.c", "memory.c", "local.c", "values.c", "types.c", "messages.c", "requests.c", "comms.c", "groups.c",
			"collectives.c", "threads.c", "main.c",
		})
	})
	err = f.compile(w, path, o)
	if failure := group.Wait(); err == nil {
		err = failure
	}
	if err == nil {
		err = f.link(w)
	}
	if err != nil {
		return nil, err
	}
	// A request that allows no work shows whether the library loads.
	idle := f.record(job{call: coll.Call{Collective: f.signature.kind, Ranks: 1}}, 0)
	if idle.failure != nil && idle.failure.outcome == refused {
		f.close()
		_, reason, _ := strings.Cut(idle.failure.text, ": ")
		return nil, remark.New("cannot load %s: %s; %v can name further sources and libraries", path, reason, FlagsOption)
	}
	f.declare(path)
	s := newSource(f.alg, f)
	s.Bounds = Bounds{DType: f.dtype, Room: math.MaxInt32, MostRanks: 40, Search: 600}
	return s, nil
}

func (f *cFunction) compile(w *workshop, path string, o Options) error {
	// The user's code sees mpi.h, and none of the recorder's other headers.
	if err := errors.Join(os.Mkdir(w.path("include"), 0o700),
		os.Symlink(w.path("mpi.h"), w.path("include/mpi.h"))); err != nil {
		return err
	}
	source := path
	if strings.HasPrefix(path, "-") || strings.HasPrefix(path, "@") {
		source = "./" + path
	}
	args := slices.Concat([]string{"-I", w.path("include"), "-x", "c", source, "-x", "none"}, o.Flags, []string{
		"-O0", "-g", "-fPIC", "-fno-builtin", "-fno-lto", "-fno-omit-frame-pointer", "-U_FORTIFY_SOURCE",
		"-D_Thread_local=", "-D__thread=", "-Wno-error=implicit-function-declaration",
		"-fsanitize=thread", "-fsanitize-coverage=trace-pc,trace-cmp",
		// With these the compiler links no sanitizer of its own.
		"-shared", "-nodefaultlibs", "-lm", "-lc", "-lgcc", "-Wl,-Bsymbolic,-z,norelro",
		"-Wl,--wrap=" + strings.Join(slices.Concat(wrapped, forbidden), ",--wrap="), "-o", w.path("user.so"),
	})
	f.byClang = w.isClang()
	if f.byClang { // which would not report the load in a[i] += x
		args = append(args, "-mllvm", "-tsan-instrument-read-before-write")
	}
	err := w.compile(path, args...)
	if err == nil {
		f.library, err = readLibrary(w.path("user.so"), path)
	}
	if err == nil {
		f.function, f.signature, err = f.choose(path, o.Function, o.Collective)
	}
	return err
}

// link makes the recorder, with a function that refuses each call that it does not know.
func (f *cFunction) link(w *workshop) error {
	const stub = `__attribute__((weak)) void %s(void) { ENTER(); stop(REFUSED, "calls %s, which collsim cannot record"); }`
	lines := []string{`#define ENTER() enter(__builtin_return_address(0))`, `#include "wire.h"`,
		"void enter(void *), stop(enum outcome, const char *, ...);"}
	args := []string{"-rdynamic", w.path("recorder.o"), w.path("stubs.c"), "-ldl", "-o", w.path("recorder")}
	var symbols []string
	for _, symbol := range f.imports {
		if strings.HasPrefix(symbol, "PMPI_") {
			args = append(args, "-Wl,--defsym="+symbol+"="+symbol[1:])
			symbol = symbol[1:]
		}
		name := strings.TrimPrefix(symbol, "__wrap_")
		if (strings.HasPrefix(name, "MPI_") || slices.Contains(forbidden, name)) && !slices.Contains(symbols, symbol) {
			symbols = append(symbols, symbol)
			lines = append(lines, fmt.Sprintf(stub, symbol, name))
		}
	}
	err := os.WriteFile(w.path("stubs.c"), []byte(strings.Join(lines, "\n")+"\n"), 0o600)
	if err == nil {
		err = w.compile("collsim's recorder", args...)
	}
	if err == nil {
		f.pool, err = w.pool("recorder", "user.so")
	}
	return err
}

func (f *cFunction) declare(path string) {
	f.alg = &coll.Algorithm{
		Collective: f.signature.kind, Name: f.function.name, File: path, Summary: "a C function",
		MPILayout: true, UsesPlacement: f.uses("MPI_Comm_split_type"),
	}
	if f.uses("MPI_Op_commutative") {
		f.alg.Params = []coll.Param{{Name: "commute", Default: 1, Max: 1, Doc: "what MPI_Op_commutative answers"}}
	}
	for i, letter := range f.signature.letters {
		if f.dtype == nil && (letter == 's' || letter == 'd') {
			f.dtype = f.function.parameters[i].elementType()
		}
	}
}

func (f *cFunction) supports(ranks int, a coll.Args) error {
	switch {
	case ranks > mostRanks:
		return fmt.Errorf("a C function is recorded on at most %d ranks", mostRanks)
	case f.dtype != nil && a.DType != *f.dtype:
		return fmt.Errorf("its buffers are declared as %v, so give that dtype", *f.dtype)
	case a.Count > math.MaxInt32 || f.alg.Collective.HasCounts() && max(a.Src.Len, a.Dst.Len) > math.MaxInt32:
		return errors.New("MPI's counts end at 2^31-1")
	}
	return nil
}

func (f *cFunction) job(ranks, rank int, a coll.Args) job {
	j := jobOf(f.alg.Collective, ranks, rank, a)
	j.call.MPILayout = true
	if a.Op == coll.Avg { // MPI has no such operator, so its users divide a sum
		j.call.Op = coll.Sum
	}
	for rank := 0; f.alg.UsesPlacement && rank < ranks; rank++ {
		node, _ := a.Nodes.Node(rank)
		j.call.Nodes = append(j.call.Nodes, node)
	}
	if f.alg.Params != nil && !a.Params.Bool("commute") {
		j.params = "ordered"
	}
	return j
}

func (f *cFunction) record(j job, work int) *trace {
	layout, err := layoutOf(j.call)
	if err != nil {
		return failed(declined, "cannot be called: %v", err)
	}
	reply, err := f.ask("", nil, f.request(j, layout, work))
	if err != nil {
		return failed(crashed, "ends the recorder: %v", err)
	}
	t := readTrace(reply, f.lines)
	t.layOut(layout, f.lines)
	switch {
	case t.failure != nil:
	case t.traits&handSum != 0 && j.call.Op != coll.Sum:
		t.failure = &failure{outcome: declined, text: "adds in a loop of its own, so it is proved for sums alone"}
	case t.traits&informed != 0 && j.partial:
		t.failure = &failure{outcome: declined, text: "sends more than data, so it is recorded only with equal counts"}
	}
	return t
}

func (f *cFunction) request(j job, layout *coll.Layout, work int) (r request) {
	call, seed := &j.call, fnv.New64a()
	_, _ = fmt.Fprint(seed, call.Ranks, call.Count, call.Root, call.DType, call.Op) // a hash never fails
	// The stack has no limit that a buffer of the call's size would meet.
	stack := 8<<20 + min(4*call.Ranks*call.Bytes(), 1<<32)/4096*4096
	r.add(
		work, int(f.timeout.Milliseconds()), f.function.address, number(f.function.hasStatus), int(seed.Sum64()),
		int(call.DType)+1, int(call.Op)+1, number(j.params == ""), stack, call.Ranks,
	)
	nodes := make([]int, call.Ranks)
	copy(nodes, call.Nodes)
	r.add(nodes...)
	r.add(len(f.statics) / 2)
	r.add(f.statics...)
	row := slices.Repeat([]*coll.Layout{layout}, callsInRow)
	if j.warm {
		small := *call
		small.Count = 1
		small.Counts, small.Displs = nil, nil
		first, _ := layoutOf(small) // it is as valid as the call
		row = []*coll.Layout{first, layout}
	}
	r.add(len(row))
	for _, layout := range row {
		for rank := range call.Ranks {
			r.addArguments(f.signature, f.function, call.Ranks, rank, layout.Args(rank))
		}
	}
	return r
}

func number(b bool) int {
	if b {
		return 1
	}
	return 0
}

// check makes sure that the other ranks do the same whether or not the root works in place, since they are not told.
func (f *cFunction) check(j job, get func(job) *trace) error {
	inPlace := get(j)
	if !j.call.InPlace || !j.call.Collective.Rooted() || inPlace.traits&stuck != 0 {
		return nil
	}
	j.call.InPlace = false
	apart := get(j)
	for rank := 0; apart.failure == nil && apart.traits&stuck == 0 && rank < j.call.Ranks; rank++ {
		if rank != j.call.Root && !reflect.DeepEqual(inPlace.ranks[rank].calls[0], apart.ranks[rank].calls[0]) {
			return errors.New("its other ranks act differently if the root works in place, which is not recorded")
		}
	}
	return nil
}

func (f *cFunction) run(c coll.Comm, a coll.Args, get func(job) *trace) {
	j, lines := f.job(c.Size(), c.Rank(), a), f.lines
	t, call := get(j), a.Repeat
	if call >= callsInRow && t.failure == nil && t.traits&stateful != 0 && j.call.Collective.HasData() {
		j.warm = true
		// The row ends after the short call if that keeps no state.
		if warm := get(j); warm.failure == nil && len(warm.ranks[0].calls) > 1 ||
			warm.failure != nil && warm.failure.outcome != declined {
			const when = ", after a call with the count 1"
			t, lines = warm, func(at position) string { return f.lines(at) + when }
			if warm.failure != nil {
				told := *warm.failure
				told.text = strings.Replace(told.text, ", in call 1 of a row that starts with call 0", "", 1)
				told.site += when
				t = &trace{failure: &told}
			}
		}
	}
	if t.failure != nil {
		t.failure.raise(f.alg, &j.call)
	}
	r := &t.ranks[c.Rank()]
	requests := r.player(c, a, min(call, len(r.calls)-1)).inOrder(c, lines)
	if t.traits&stuck != 0 { // it has not returned, so it has forgotten none
		c.Wait(requests...)
	}
	if a.Op == coll.Avg {
		c.Divide(a.Dst, contributors(j.call.Collective, c))
	}
}

// contributors returns how many ranks have a share in a rank's sum.
func contributors(kind coll.Collective, c coll.Comm) int {
	switch kind {
	case coll.Scan:
		return c.Rank() + 1
	case coll.Exscan:
		return max(c.Rank(), 1)
	default:
		return c.Size()
	}
}

func (f *cFunction) caveats(seen trait) (lines []string) {
	add := func(when bool, line string) {
		if when {
			lines = append(lines, line)
		}
	}
	add(seen&sampled != 0, "every order of arrival: MPI_Waitany, MPI_Test, probes, wildcards and choices by time "+
		"are only sampled, so this is no proof for the orders that were not drawn")
	add(f.uses(unsteady...), "other values of the clock or of random numbers: those choices are only sampled")
	add(f.byClang, "loops that index an array on the stack by its name, and comparisons of floating-point data, "+
		"which clang does not report: gcc does")
	add(seen&handSum != 0, "operators other than sum, and the grouping of floating-point sums, in its own loops")
	add(seen&stateful != 0, fmt.Sprintf("what its kept state does after %d equal calls, or after other calls "+
		"than one with the count 1", callsInRow))
	add(seen&nested != 0, "your MPI's version of the collectives that it calls: plain ones stand in for them")
	return lines
}
