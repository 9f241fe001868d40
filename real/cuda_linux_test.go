package real_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/collsim/collsim/real/internal/rig"
)

func TestCUDAOnTheStandIn(t *testing.T) {
	library := "COLLSIM_LIBCUDA=" + rig.StandIn(t)
	runJob(t, "cuda inproc", library, "STANDIN_GPUS=2")
	const run = "run allreduce ring -n 2 --mem cuda --repeats 1 "
	collsim(t, run+"--size 128M", library).ends(2, "of cuda memory", "256 MiB are free")
	collsim(t, run+"--size 8", library, "STANDIN_REFUSES_PTX=1").ends(1, "the stand-in cannot read")
	collsim(t, run+"--size 64", library, "STANDIN_DROPS_WAITS=1").ends(1, "two streams race")
	collsim(t, "run allgather broken_send_first -n 2 --mem cuda --size 64", library).ends(1, "deadlock")
	collsim(t, run, library, "STANDIN_GPUS=0").ends(2, "there is no GPU")
	collsim(t, run, "COLLSIM_LIBCUDA="+rig.CUDA(t).Stub).ends(2, "the toolkit's stub") // which has every symbol
	collsim(t, run, "COLLSIM_LIBCUDA=libabsent.so").ends(2, "cannot load the CUDA driver")
	collsim(t, "validate allreduce ring --mem cuda --size 64 --runs 1 --budget 1ms", library).ends(0)
	const calibrate = "calibrate --mem cuda --size 4K --runs 1 --budget 100us"
	collsim(t, calibrate, library).ends(0, "ranks share a GPU")
	if p := collsim(t, calibrate, library, "STANDIN_GPUS=2").ends(0); strings.Contains(p.stderr.String(), "share") {
		t.Errorf("two ranks on two GPUs draw %s", &p.stderr)
	}
	t.Run("one start", func(t *testing.T) { testWorkOfOneStart(t, library) })
	rig.SystemUCX(t)
	runJob(t, "cuda ucx", library)
}

// A tally is what the stand-in has been asked for.
type tally struct{ waits, hostBytes, vectors int }

// In a ring of 4 ranks on 4 KiB, each rank sends 6 blocks of 1 KiB and reduces 3, with two loads and a store.
func testWorkOfOneStart(t *testing.T, library string) {
	const vectors = 4 * 3 * 3 * 1024 / 16
	for _, c := range []struct {
		flags, route string
		want         tally
	}{
		{"", "copied from device to device", tally{waits: 4, vectors: vectors}},
		{"--stage", "staged through pinned memory", tally{4 * (6 + 1), 4 * 6 * 2 * 1024, vectors}},
	} {
		var after [2]tally
		for i := range after {
			args := fmt.Sprint("run allreduce ring -p bidir=0 -n 4 --size 4K --mem cuda --warmup 1 --repeats ", i+1, " ")
			p := collsim(t, args+c.flags, library, "STANDIN_TALLY=1").ends(0)
			text, n := p.stderr.String(), &after[i]
			_, err := fmt.Sscanf(text[max(strings.LastIndex(text, "stand-in:"), 0):],
				"stand-in: %d waits, %d bytes through the host, %d vectors", &n.waits, &n.hostBytes, &n.vectors)
			if err != nil || !strings.Contains(p.stdout.String(), c.route) {
				t.Fatalf("%v, or the messages are not %s:\n%s%s", err, c.route, &p.stdout, text)
			}
		}
		one, two := after[0], after[1]
		if got := (tally{two.waits - one.waits, two.hostBytes - one.hostBytes, two.vectors - one.vectors}); got != c.want {
			t.Errorf("%s: a start takes %+v, want %+v", c.route, got, c.want)
		}
	}
}
