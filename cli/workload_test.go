package cli_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
)

type workloadResult struct {
	Time     float64 `json:"time_ns"`
	Messages int     `json:"messages"`
	Fault    string  `json:"fault"`
	Workload struct {
		Communication float64 `json:"exposed_communication_ns"`
		Computation   float64 `json:"computation_ns"`
		Late          float64 `json:"late_ns"`
		Busiest       float64 `json:"busiest_rank_computation_ns"`
		Steps         []struct {
			Runs    int     `json:"runs"`
			Own     float64 `json:"own_ns"`
			Exposed float64 `json:"exposed_ns"`
		} `json:"steps"`
	} `json:"workload"`
}

// writeWorkload saves w.yaml, whose first step is in line 5.
func writeWorkload(t *testing.T, mesh string, steps ...string) {
	ownWrite(t, "w.yaml", fmt.Sprintf("format: collsim-workload\nversion: 1\nmesh: %s\nsteps:\n- %s\n",
		mesh, strings.Join(steps, "\n- ")))
}

func closeTo(a, b float64) bool { return math.Abs(a-b) < 0.01 }

func TestWorkloadTimesByHand(t *testing.T) {
	t.Chdir(t.TempDir())
	const (
		// Each message takes 10 µs, whatever its length.
		flags = "sim w.yaml --model hockney:alpha=10us,beta=0 --mem cuda"
		call  = "collective: bcast, size: 4, algorithm: knomial"
		send  = "size: 4, algorithm: knomial"
	)
	for _, c := range []struct {
		name, mesh   string
		steps        []string
		own, exposed []float64 // µs, by step
	}{
		{"in a row", "[x: 2]", []string{"{compute: 30us, repeat: 2}", "{" + call + ", repeat: 3}"},
			[]float64{60, 30}, []float64{60, 30}},
		{"hidden", "[x: 2]", []string{"{" + call + ", background: true}", "compute: 30us"},
			[]float64{10, 30}, []float64{0, 30}},
		{"partly hidden", "[x: 2]", []string{
			"{name: a, " + call + ", background: true, repeat: 3}", "compute: 12us", "{compute: 5us, after: a}"},
			[]float64{30, 12, 5}, []float64{18, 12, 5}},
		{"a chain in the background", "[x: 2]", []string{
			"{name: a, " + call + ", background: true}", "{" + call + ", background: true, after: a}", "compute: 4us"},
			[]float64{10, 10, 4}, []float64{6, 10, 4}},
		{"the round before", "[x: 2]", []string{
			"{repeat: 3, steps: [{compute: 4us, after: a}, {name: a, " + call + ", background: true}]}"},
			[]float64{12, 30}, []float64{12, 30}},
		{"a straggler is no communication", "[x: 2]", []string{"{compute: 50us, where: {x: last}}", "{" + call + "}"},
			[]float64{50, 10}, []float64{50, 10}},
		{"a pipeline", "[x: 3]", []string{"{repeat: 4, for_each: x, steps: [{compute: 100us, after: s}, " +
			"{name: s, send: x, background: true, " + send + "}]}"},
			[]float64{1200, 80}, []float64{600, 50}},
		{"a ring", "[y: 2, x: 3]", []string{"{send: x, to: previous, wrap: true, " + send + "}"},
			[]float64{10}, []float64{10}},
		{"nobody to send to", "[x: 1]", []string{"compute: 1us", "{send: x, " + send + "}"},
			[]float64{1, 0}, []float64{1, 0}},
	} {
		writeWorkload(t, c.mesh, c.steps...)
		got, total := decoded[workloadResult](t, flags), 0.0
		for i, step := range got.Workload.Steps {
			total += 1e3 * c.exposed[i]
			if !closeTo(step.Own, 1e3*c.own[i]) || !closeTo(step.Exposed, 1e3*c.exposed[i]) {
				t.Errorf("%s: step %d has %+v, want %g µs own and %g exposed", c.name, i, step, c.own[i], c.exposed[i])
			}
		}
		if !closeTo(got.Time, total) {
			t.Errorf("%s takes %g ns, want %g", c.name, got.Time, total)
		}
	}
}

func TestWorkloadCallsAreOrdinary(t *testing.T) {
	t.Chdir(t.TempDir())
	const ring, gpus = "collective: allreduce, size: 1M, algorithm: ring", " --machine h100 --mem cuda"
	for _, c := range []struct {
		mesh  string
		steps []string
		same  string
	}{
		{"[x: 16]", []string{"{collective: allreduce, size: 1M}"}, "allreduce nccl_default -n 16 --size 1M"},
		{"[x: 4, y: 4]", []string{"{over: y, " + ring + "}"}, "allreduce ring --grid 4x4 --along columns --size 1M"},
		{"[x: 4, y: 4]", []string{"{over: [y, x], " + ring + "}"}, "allreduce ring -n 16 --size 1M"},
		{"[x: 4, y: 4]", []string{"{over: x, background: true, " + ring + "}", "{over: y, background: true, " + ring + "}"},
			"allreduce ring --grid 4x4 --size 1M"},
		{"[x: 4, y: 4]", []string{"{collective: reduce, over: y, where: {x: 1}, root: 2, size: 8K, algorithm: knomial}"},
			"reduce knomial -n 16 --active-set 1:4:4 --root 9 --size 8K"},
	} {
		writeWorkload(t, c.mesh, c.steps...)
		got, want := decoded[workloadResult](t, "sim w.yaml --machine h100"), decoded[simulated](t, "sim "+c.same+gpus)
		if got.Time != want.Time || got.Messages != want.Messages {
			t.Errorf("%v takes %g ns in %d messages, but %s has %+v", c.steps, got.Time, got.Messages, c.same, want)
		}
	}
}

func TestEveryCollectiveHasADefaultInAWorkload(t *testing.T) {
	t.Chdir(t.TempDir())
	var steps []string
	for _, name := range coll.CollectiveNames() {
		size := ""
		if testkit.Must(coll.ParseCollective(name))(t).HasData() {
			size = ", size: 4K"
		}
		for _, axis := range []string{"x", "y", "z", "[x, y]"} {
			steps = append(steps, fmt.Sprintf("{collective: %s, over: %s%s}", name, axis, size))
		}
	}
	writeWorkload(t, "[x: 4, y: 3, z: 1]", steps...)
	for _, flags := range []string{"", " --machine h100"} {
		if got := decoded[workloadResult](t, "sim w.yaml"+flags); len(got.Workload.Steps) != len(steps) {
			t.Errorf("%d of %d steps have a row", len(got.Workload.Steps), len(steps))
		}
	}
}

// Each run pays for its own launch.
func TestWorkloadRepeatsCostInFull(t *testing.T) {
	t.Chdir(t.TempDir())
	writeWorkload(t, "[x: 8]", "{collective: allreduce, size: 1K, repeat: 5, algorithm: 'nccl_ring:proto=ll'}")
	got := decoded[workloadResult](t, "sim w.yaml --machine h100")
	if own := got.Workload.Steps[0].Own; got.Time < 0.95*own {
		t.Errorf("five calls in a row take %g ns, and each alone %g in all", got.Time, own)
	}
}

func TestWorkloadComputationHoldsOnlyACPU(t *testing.T) {
	t.Chdir(t.TempDir())
	writeWorkload(t, "[x: 8]", "{collective: allreduce, size: 1M, algorithm: ring, background: true}", "compute: 5ms")
	gpu := decoded[workloadResult](t, "sim w.yaml --machine h100")
	host := decoded[workloadResult](t, "sim w.yaml --machine h100 --mem host")
	slow := decoded[workloadResult](t, "sim w.yaml --machine h100 --slow-rank 3=2")
	if gpu.Time != 5e6 || slow.Time != 10e6 || host.Workload.Communication < 0.8*host.Workload.Steps[0].Own {
		t.Errorf("on GPUs %+v, with a slow one %+v, and on hosts %+v", gpu, slow, host)
	}
}

func TestRandomWorkloadsAddUp(t *testing.T) {
	t.Chdir(t.TempDir())
	random := rand.New(rand.NewPCG(1, 4))
	pick := func(words ...string) string { return words[random.IntN(len(words))] }
	for range 40 {
		var steps []string
		after := ""
		for i := range 6 {
			call := "size: " + pick("8", "64K") + ", background: " + pick("true", "false")
			does := pick("compute: "+pick("0", "3us", "80us"), "send: "+pick("x", "y")+", wrap: true, "+call,
				"collective: "+pick("allreduce", "bcast", "alltoall", "reduce")+", over: "+pick("x", "y")+", "+call)
			steps = append(steps, fmt.Sprintf("{name: s%d, %s%s%s}", i, does, pick("", after), pick("", ", where: {z: 1}")))
			after = fmt.Sprint(", after: s", random.IntN(i+1))
		}
		writeWorkload(t, "[x: 2, y: 3, z: 2]", "{repeat: 2, steps: ["+strings.Join(steps, ", ")+"]}")
		flags := pick("", " --machine h100", " --machine h100 --skew 20us", " --machine ethernet --ppn 2 --noise 5%")
		got, explained := decoded[workloadResult](t, "sim w.yaml"+flags), decoded[workloadResult](t, "explain w.yaml"+flags)
		w := got.Workload
		if !closeTo(w.Communication+w.Computation+w.Late, got.Time) || w.Late > 0 && !strings.Contains(flags, "skew") ||
			fmt.Sprint(got) != fmt.Sprint(explained) {
			t.Fatalf("%q%s: sim gives %+v, and explain %+v", steps, flags, got, explained)
		}
	}
}

func TestWorkloadErrorsNameTheLine(t *testing.T) {
	t.Chdir(t.TempDir())
	ownWrite(t, "m.csv", "1,2,3\n4,5,6\n")
	const mesh = "[x: 2, y: 2, z: 2]"
	for _, c := range [][3]string{
		{"{x: 2, y: 2}", "compute: 1ms", `3: .*write them as a list`},
		{"[x: 2, x: 2]", "compute: 1ms", `3: .*twice`},
		{"[x: 1M, y: 1M]", "compute: 1ms", `3: .*too large`},
		{mesh, "compute: 5", `5: .*no unit`},
		{mesh, "{compute: 1ms, size: 4}", `5: .*size does not go with compute`},
		{mesh, "{compute: 1ms, send: x}", `5: .*both compute and send`},
		{mesh, "{name: a}", `5: .*does nothing`},
		{mesh, "{compute: 1ms, repaet: 2}", `5: .*did you mean "repeat"`},
		{mesh, "{compute: 1ms, where: {x: 2}}", `5: .*0 to 1`},
		{mesh, "{compute: 1ms, after: b}", `5: after: unknown step "b"`},
		{mesh, "{compute: 1ms, after: b}\n- {name: b, compute: 1ms}", `5: no rank of this step has run "b" before`},
		{mesh, "{name: b, compute: 1ms, where: {x: 0}}\n- {compute: 1ms, after: b, where: {x: 1}}", `6: no rank`},
		{mesh, "{name: b, compute: 1ms}\n- {name: b, compute: 1ms}", `6: the step in line 5 is named "b" too`},
		{mesh, "{collective: allreduce, size: 4}", `5: .*axis is missing`},
		{mesh, "{collective: allreduce, over: x}", `5: .*size is missing`},
		{mesh, "{collective: allreduce, over: x, size: 3}", `5: .*multiple of 4`},
		{mesh, "{collective: allreduce, over: x, size: 4, root: 1}", `5: .*no use for root`},
		{mesh, "{collective: allreduce, over: [x, z], size: 4}", `5: .*y lies between`},
		{mesh, "{collective: allreduce, over: x, size: 4, where: {x: 0}}", `5: .*needs all ranks along x`},
		{mesh, "{collective: allreduce, over: x, size: 4, algorithm: rng}", `5: .*did you mean "ring"`},
		{mesh, "{collective: allreduce, over: x, size: 4, algorithm: w.yaml}", `5: .*cannot run together`},
		{mesh, "{collective: alltoallv, over: x, counts: m.csv}", `5: .*6 numbers in 2 rows, and a group has 2 ranks`},
		{mesh, "&a {steps: [*a]}", `5: .*contains itself`},
		{mesh, "{repeat: 1000000, steps: [{repeat: 1000000, compute: 1us}]}", `5: the steps run too often`},
		{mesh, "{repeat: 0, compute: 1us}", `5: no step runs`},
	} {
		writeWorkload(t, c[0], c[1])
		ownExpect(t, 2, "sim w.yaml", `^collsim: w.yaml:`+c[2])
	}
	writeWorkload(t, mesh, "compute: 1ms")
	ownExpect(t, 2, "sim w.yaml --size 1M", "fixes its own calls")
	ownExpect(t, 2, "schedule w.yaml", "only sim, explain and verify")
	ownExpect(t, 2, "verify w.yaml", "nothing to prove")
}

func TestWorkloadWithAMatrixAndAScript(t *testing.T) {
	t.Chdir(t.TempDir())
	ownWrite(t, "m.csv", "0,7777,1\n2,0,3\n4,5,0\n")
	ownWrite(t, "wrong.star", "def run(c, a):\n    pass\nalgorithm(\"alltoallv\", run)\n")
	writeWorkload(t, "[x: 3]", "{collective: alltoallv, counts: m.csv, algorithm: pairwise}")
	got, want := decoded[simulated](t, "sim w.yaml"), decoded[simulated](t, "sim alltoallv pairwise --counts @m.csv")
	if got.Time != want.Time || got.Bytes != want.Bytes {
		t.Errorf("the workload has %+v, and the call %+v", got, want)
	}
	ownExpect(t, 0, "verify w.yaml", "^ok")
	ownExpect(t, 2, "sim w.yaml -o m.csv", "would overwrite m.csv")
	writeWorkload(t, "[x: 3]", "{collective: alltoallv, counts: m.csv, algorithm: wrong.star}")
	folder := testkit.Must(filepath.Abs("."))(t)
	t.Chdir(t.TempDir()) // files lie beside the workload
	for status, line := range []string{"explain", "verify"} {
		out := ownExpect(t, status, line+" "+filepath.Join(folder, "w.yaml"), `wrong.star .*--counts '?@\S*m.csv`)
		if strings.Contains(out, "0,7777") {
			t.Errorf("%s echoes the matrix:\n%s", line, out)
		}
	}
}

func TestSlowNVLinkAndNIC(t *testing.T) {
	// ratio returns by how much a what-if slows one long message from rank 1 to another.
	ratio := func(to int, link string) float64 {
		line := fmt.Sprintf("sim bcast knomial --machine h100 --mem cuda -n 16 --size 1G --active-set 1:%d:2", to-1)
		return decoded[simulated](t, line, "--slow-link", link).Time / decoded[simulated](t, line).Time
	}
	for _, c := range []struct {
		to   int
		link string
		want float64
	}{
		{2, "node0/nvlink1=4", 4}, {2, "node0/nvlink2/in=3", 3}, {2, "node0/nvlink2/out=3", 1}, {2, "node0/nvlink3=4", 1},
		{2, "node*/nvlink*=2", 2}, {2, "node0=4", 1},
		{9, "node0/nic1=4", 4}, {9, "node1/nic1/down=2", 2}, {9, "node0/nic2=4", 1}, {9, "node0/nvlink1=100", 1},
	} {
		if got := ratio(c.to, c.link); math.Abs(got/c.want-1) > 0.02 {
			t.Errorf("%s slows a message to rank %d by %.3f, want %g", c.link, c.to, got, c.want)
		}
	}
	if got := ratio(10, "node0/nvlink1=100"); got < 10 {
		t.Errorf("a message to another rail crosses a slow NVLink, and takes only %.3f times as long", got)
	}
	ownExpect(t, 2, "sim bcast knomial --machine h100 --slow-link node0/nvlink8=2", "the last NVLink is node1/nvlink7")
	ownExpect(t, 2, "sim bcast knomial --machine ethernet --slow-link node0/nvlink0=2", "has no NVLink")
}

func TestWorkloadsPage(t *testing.T) {
	blocks := ownBlocks(t, "workloads.md")
	example := ownRead(t, testkit.Root(), "examples", "transformer.yaml")
	sample := ownRead(t, testkit.Root(), "cli", "internal", "source", "workload", "testdata", "step.yaml")
	t.Chdir(t.TempDir())
	ownWrite(t, "transformer.yaml", example)
	ownWrite(t, "sample.yaml", sample)
	ownExpect(t, 0, "sim sample.yaml", `time +6.636 ms`)
	for _, block := range blocks {
		if block[1] == "yaml" {
			ownWrite(t, "step.yaml", block[2])
			continue
		}
		for _, session := range strings.Split("\n"+strings.ReplaceAll(block[2], "examples/", ""), "\n$ ")[1:] {
			line, shown, _ := strings.Cut(session, "\n")
			pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(shown)), `\.\.\.`, ".*")
			ownExpect(t, 0, line, `^`+pattern)
		}
	}
}
