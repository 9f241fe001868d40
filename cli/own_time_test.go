package cli_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/model"
)

var simulatedTime = regexp.MustCompile(`"time_ns": ([\d.e+]+)`)

// timeOf returns the time that sim gives for its arguments, or "" if it refuses them.
func timeOf(t *testing.T, arguments string) string {
	t.Helper()
	status, out := ownRun(t, "sim --json "+arguments)
	if status == 2 {
		return ""
	}
	found := simulatedTime.FindStringSubmatch(out)
	if found == nil {
		t.Fatalf("sim %s gives no time:\n%s", arguments, out)
	}
	return found[1]
}

func TestAWrittenFileTakesTheTimeOfItsAlgorithm(t *testing.T) {
	t.Chdir(t.TempDir())
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	const rounds = 3
	compared := 0
	for _, alg := range algos.Registry().All() {
		for range rounds {
			preset := pick(model.PresetNames()...)
			machine := "--machine " + preset
			call := []string{
				alg.Collective.String(), alg.Name, "-n", pick("4", "6", "8", "12"), "--size", pick("0", "64", "48K", "3M"),
				pick("", "", "--inplace"), pick("", "--ppn 1", "--ppn 2", "--ppn 4", "--ppn 8", "--ppn 3 --placement cyclic"),
			}
			if testkit.Must(model.Preset(preset))(t).GPU != nil {
				call = append(call, pick("", "--mem cuda", "--mem cuda", "--mem cuda --mem-ranks 0,3"))
			}
			target := strings.Join(call, " ")
			want := timeOf(t, target+" "+machine)
			if want == "" {
				continue
			}
			ownExpect(t, 0, fmt.Sprintf("schedule %s %s -o a.json", target, machine), "")
			if got := timeOf(t, "a.json "+machine); got != want {
				t.Errorf("%s %s takes %s ns, and its file %s", target, machine, want, got)
			}
			compared++
		}
	}
	if all := rounds * len(algos.Registry().All()); compared < all/2 {
		t.Errorf("only %d of %d calls were compared", compared, all)
	}
}

func TestAFileKeepsItsRanksPerNode(t *testing.T) {
	t.Chdir(t.TempDir())
	const call, machine = "allreduce ring -n 4 --size 1M", " --machine infiniband"
	ownExpect(t, 0, "schedule "+call+" --ppn 4 -o a.json", "")
	ownExpect(t, 0, "schedule a.json -o b.json", "")
	spread := timeOf(t, call+" --ppn 4"+machine)
	if got := timeOf(t, "b.json"+machine); got != spread || got == timeOf(t, call+machine) {
		t.Errorf("the file takes %s ns, want the %s of two ranks on each socket", got, spread)
	}
	ownExpect(t, 0, "compare allreduce ring a.json --json"+machine, fmt.Sprintf("(%s.*){2}", regexp.QuoteMeta(spread)))
	ownExpect(t, 2, "sim a.json --set ranks_per_node=8"+machine, "written with --ppn 4")
}

func TestFilesWithoutACollectiveHaveAMemorySpace(t *testing.T) {
	t.Chdir(t.TempDir())
	message := func(header, span string) string {
		return fmt.Sprintf(`{"format": "collsim-schedule", "version": 1, "collective": "none", "ranks": 2, %s "programs": [
		 {"scratch": 262144, "ops": [{"op": "send", "peer": 1, "src": [%s]}]},
		 {"scratch": 262144, "ops": [{"op": "recv", "peer": 0, "dst": [%[2]s]}]}]}`, header, span)
	}
	ownWrite(t, "floats.json", message(`"mem": "cuda", "dtype": "float32",`, `"scratch", 0, 262144`))
	ownWrite(t, "data.json", message(`"mem": "cuda", "dtype": "float32",`, `"data", 0, 1048576`))
	ownWrite(t, "host.json", message(`"nodes": [0, 1],`, `"data", 0, 1048576`))
	ownWrite(t, "a.goal", "num_ranks 2\nrank 0 {\nsend 1048576b to 1\n}\nrank 1 {\nrecv 1048576b from 0\n}")
	ownWrite(t, "a.xml", `<algo ngpus="2" coll="custom" nchunksperloop="1">
	 <gpu id="0"><tb id="0" send="1"><step s="0" type="s" srcbuf="i" srcoff="0" cnt="1"/></tb></gpu>
	 <gpu id="1"><tb id="0" recv="0"><step s="0" type="r" dstbuf="o" dstoff="0" cnt="1"/></tb></gpu></algo>`)
	const bcast, machine = "bcast knomial -n 2 --size 1M", " --machine h100"
	for file, same := range map[string]string{
		"floats.json": "--mem cuda", "data.json": "--mem cuda", "host.json": "", "a.goal": "",
		"a.goal --mem cuda": "--mem cuda", "a.goal --mem cuda --mem-ranks 0": "--mem cuda --mem-ranks 0",
	} {
		if got, want := timeOf(t, file+machine), timeOf(t, bcast+" "+same+machine); got != want || got == "" {
			t.Errorf("%s takes %s ns, and the same message in a bcast %s", file, got, want)
		}
	}
	if custom := "a.xml --size 1M" + machine; timeOf(t, custom) == timeOf(t, custom+" --mem cuda") {
		t.Error("a custom MSCCL file takes the same time in both memory spaces")
	}
	ownExpect(t, 0, "sim a.goal"+machine, "in host memory: add --mem cuda")
	ownExpect(t, 0, "sim host.json", `its "nodes" is ignored`)
	ownExpect(t, 0, "verify a.goal --mem cuda", "ok: ")
	ownExpect(t, 2, "sim a.goal --mem cuda --mem-ranks 2", "rank 2 cannot have cuda memory")
}
