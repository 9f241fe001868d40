package cli_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/collsim/collsim/coll"
)

func TestNCCLOnTheCommandLine(t *testing.T) {
	const gpus = " --machine h100 --mem cuda"
	ownExpect(t, 0, "explain allreduce nccl_default -n 8 --size 8M"+gpus,
		`picked +nccl_nvls:proto=simple, because NCCL's tuner estimates .* for nccl_ring`)
	ownExpect(t, 2, "sim allreduce nccl_nvls -n 8 --machine a100 --mem cuda", "NVLS needs a switch")
	ownExpect(t, 2, "sim allreduce nccl_nvls -n 8 --op prod"+gpus, "only by sum, max and min")
	ownExpect(t, 0, "compare allreduce nccl_ring:proto=ll -n 16 --size 16M"+gpus, ` 3\d\.\d GB/s\n$`) // LL's ceiling is 39
	ownExpect(t, 2, "sim allreduce nccl_ring --hardware links=3", `unknown hardware key "links"`)
	ownExpect(t, 0, "sim allreduce nccl_ring -n 8 --machine h100", "add --mem cuda")
	ownExpect(t, 0, "sim allreduce nccl_ring -n 8 --set gpu.launch=1us"+gpus, "go by the keys of gpu.kernel")
	ownExpect(t, 0, "sim allreduce ring -n 8 --hardware nics=2", "--hardware has no effect")
	ownExpect(t, 0, "compare allreduce -n 2 --size 1K"+gpus, "nccl_")
	if out := ownExpect(t, 0, "compare allreduce -n 2 --size 1K", ""); strings.Contains(strings.ToLower(out), "nccl") {
		t.Errorf("a comparison on host memory names NCCL:\n%s", out)
	}
}

func TestASavedScheduleKeepsItsHardwareAndItsKernel(t *testing.T) {
	const machine, call = " --machine h100", "allreduce nccl_nvls_tree -n 16 --size 64K --mem cuda"
	file := filepath.Join(t.TempDir(), "s.json")
	output(t, "schedule "+call+machine+" -o", file)
	if text := ownRead(t, file); !strings.Contains(text, `"hardware":"gpu=hopper,link=360,nics=8,nic=48,switch=1"`) {
		t.Errorf("the schedule lacks its hardware: %.400s", text)
	}
	if saved, direct := timeOf(t, file+machine), timeOf(t, call+machine); saved != direct {
		t.Errorf("the schedule takes %s, and its algorithm %s", saved, direct)
	}
}

func TestAFaultOnSomeHardwareIsReproduced(t *testing.T) {
	alg := &coll.Algorithm{Collective: coll.Allreduce, Name: "picky", UsesHardware: true}
	alg.Run = func(c coll.Comm, a coll.Args) {
		if a.Hardware.GPU != coll.Ampere {
			c.Copy(a.Dst, a.Src)
		}
	}
	line := verifyJSON(t, 1, "verify allreduce picky -n 1 --search 50", alg).Faults[0].Reproduce
	if !strings.Contains(line, "--hardware gpu=ampere") {
		t.Errorf("%s lacks the hardware", line)
	}
	verifyRun(t, 1, line, alg)
}
