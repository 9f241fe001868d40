package real_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/real/internal/rig"
)

// A process is collsim, a job or a launcher, in a process group and a temporary folder of its own.
type process struct {
	*exec.Cmd
	t              *testing.T
	temp           string
	stdout, stderr bytes.Buffer
}

// program is the test binary, unless COLLSIM_TEST_BINARY names a build of collsim to take its place.
func program(t *testing.T) string {
	return cmp.Or(os.Getenv("COLLSIM_TEST_BINARY"), testkit.Must(os.Executable())(t))
}

func spawn(t *testing.T, words []string, env ...string) *process {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	// short enough for a socket
	p := &process{Cmd: exec.CommandContext(ctx, words[0], words[1:]...), t: t, temp: testkit.Must(os.MkdirTemp("", ""))(t)}
	p.Env = slices.Concat(os.Environ(), []string{roleVariable + "=collsim", "TMPDIR=" + p.temp, "UCX_TLS=sm,self",
		"UCX_NET_DEVICES=lo", "UCX_WARN_UNUSED_ENV_VARS=n"}, env)
	p.Stdout = &p.stdout
	p.Stderr = &p.stderr
	p.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	p.WaitDelay = 5 * time.Second
	p.Cancel = func() error { return syscall.Kill(-p.Process.Pid, syscall.SIGKILL) }
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		cancel()
		if p.ProcessState == nil {
			_ = p.Wait() // it was killed
		}
		if err := os.RemoveAll(p.temp); err != nil {
			t.Error(err)
		}
	})
	return p
}

func collsim(t *testing.T, args string, env ...string) *process {
	t.Helper()
	return spawn(t, append([]string{program(t)}, strings.Fields(args)...), env...)
}

// ends waits for the process, and checks its status, its messages, and that it has left no file.
func (p *process) ends(status int, messages ...string) *process {
	p.t.Helper()
	_ = p.Wait() // the status says more
	failed := p.ProcessState.ExitCode() != status || strings.Contains(p.stderr.String(), "UCX  WARN") ||
		strings.Contains(p.stderr.String(), "goroutine ")
	for _, m := range messages {
		failed = failed || !strings.Contains(p.stderr.String(), m)
	}
	if failed {
		p.t.Errorf("%v: %v, want status %d and %q\n%s%.2000s", p.Args, p.ProcessState, status, messages, &p.stdout, &p.stderr)
	}
	wantEmpty(p.t, p.temp)
	return p
}

func wantEmpty(t *testing.T, folder string) {
	t.Helper()
	if left, _ := filepath.Glob(filepath.Join(folder, "collsim*")); left != nil {
		t.Errorf("files are left: %v", left)
	}
}

// reports checks that the output is one JSON document, from a run that went well.
func (p *process) reports(ranks int) {
	p.t.Helper()
	var out struct {
		OK      bool
		Ranks   int
		Results []struct{ Bytes int }
	}
	if err := json.Unmarshal(p.ends(0).stdout.Bytes(), &out); err != nil || !out.OK || out.Ranks != ranks ||
		len(out.Results) == 0 {
		p.t.Errorf("%v: %v\n%s", p.Args, err, &p.stdout)
	}
}

func runJob(t *testing.T, role string, env ...string) {
	t.Helper()
	spawn(t, []string{testkit.Must(os.Executable())(t)}, append(env, roleVariable+"="+role)...).ends(0)
}

const (
	small   = "run allreduce ring --transport ucx --sizes 8,1M --repeats 3 --warmup 1 --json"
	endless = "run allreduce ring --transport ucx --size 1M --repeats 10000000"
)

func TestUCX(t *testing.T) {
	rig.EachUCX(t, func(t *testing.T, u rig.UCX) {
		library := "COLLSIM_LIBUCP=" + u.Library
		for _, tls := range []string{"UCX_TLS=sm,self", "UCX_TLS=tcp,self"} {
			runJob(t, "catalogue", library, tls)
			runJob(t, "graph", library, tls)
			collsim(t, small+" -n 8", library, tls).reports(8)
		}
		runJob(t, "allocations", library)
	})
}

func TestCalibrateAndValidateOverUCX(t *testing.T) {
	rig.SystemUCX(t)
	file := filepath.Join(t.TempDir(), "here.yaml")
	collsim(t, "calibrate --transport ucx --size 64K --runs 1 --budget 1ms -o "+file, "UCX_RNDV_THRESH=3000").ends(0)
	machine := testkit.Must(model.ReadMachine(bytes.NewReader(testkit.Must(os.ReadFile(file))(t)), file))(t)
	if limit := machine.Tiers[model.Node].EagerLimit; limit != 2996 {
		t.Errorf("the eager limit is %d, and UCX was told to switch at 3000", limit)
	}
	collsim(t, "validate bcast knomial --transport ucx --sizes 8,4K --budget 1ms --machine "+file).ends(0)
}

func TestUCXRefusesAndFails(t *testing.T) {
	rig.SystemUCX(t)
	p := collsim(t, small, "COLLSIM_LIBUCP=libabsent.so").ends(2, "apt-get install libucx0")
	if n := strings.Count(p.stderr.String(), "collsim:"); n != 1 {
		t.Errorf("the error is told %d times", n)
	}
	collsim(t, small, "UCX_TLS=tcp", "UCX_NET_DEVICES=absent0", "UCX_LOG_LEVEL=error").ends(2, "UCX_NET_DEVICES")
	collsim(t, "run allreduce ring --transport ucx --size 1000000G").ends(2, "are free")
	collsim(t, "run allreduce ring --transport ucx -n 5000").ends(2, "too many processes")
	collsim(t, "run allreduce broken_remainder --transport ucx -n 3 --count 4").ends(1, "wrong result on rank 0: dst[3]")
	collsim(t, "run allgather broken_send_first --transport ucx -n 2 --size 1M --timeout 2s").ends(1, "for 2s",
		"rank 1 waits for op 1: send dst[262144:524288] to rank 0")
}

// eventually waits for a condition.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

func procFile(pid int, name string) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
	return string(text)
}

// stat returns the fields of a process's status from its state on, or nil if it has ended.
func stat(pid int) []string {
	text := procFile(pid, "stat")
	if fields := strings.Fields(text[strings.LastIndex(text, ")")+1:]); len(fields) > 0 && fields[0] != "Z" {
		return fields
	}
	return nil
}

// inLoop waits until a rank has used more CPU time than it takes to get to the timed loop.
func inLoop(t *testing.T, pid int) {
	t.Helper()
	eventually(t, "the rank is busy", func() bool {
		fields := append(stat(pid), make([]string, 13)...)
		user, _ := strconv.Atoi(fields[11])
		system, _ := strconv.Atoi(fields[12])
		return user+system >= 30 // hundredths of a second
	})
}

// ranks returns the process IDs of the children, by rank, once they are busy.
func (p *process) ranks(n int, variable string) []int {
	p.t.Helper()
	pids := make([]int, n)
	eventually(p.t, "all ranks have started", func() bool {
		lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", p.Process.Pid))
		for _, list := range lists {
			text, _ := os.ReadFile(list)
			for word := range strings.FieldsSeq(string(text)) {
				pid, _ := strconv.Atoi(word)
				for rank := range pids {
					if strings.Contains(procFile(pid, "environ"), fmt.Sprintf("\x00%s=%d\x00", variable, rank)) {
						pids[rank] = pid
					}
				}
			}
		}
		return !slices.Contains(pids, 0)
	})
	inLoop(p.t, pids[0])
	return pids
}

func signal(t *testing.T, pid int, s syscall.Signal) {
	t.Helper()
	if err := syscall.Kill(pid, s); err != nil {
		t.Fatal(err)
	}
}

func TestFaultsLeaveNothingBehind(t *testing.T) {
	rig.SystemUCX(t)
	for name, c := range map[string]struct {
		cause    func(t *testing.T, launcher int, ranks []int)
		status   int
		messages []string
	}{
		"death": {func(t *testing.T, _ int, r []int) {
			signal(t, r[1], syscall.SIGKILL)
		}, 1, []string{"rank 1 has died (signal: killed)", "\n  rank 0 "}},
		"hang": {func(t *testing.T, _ int, r []int) {
			signal(t, r[2], syscall.SIGSTOP)
		}, 1, []string{"rank 2 hangs", "waits for", "allreduce ring"}},
		"ctrl-c": {func(t *testing.T, l int, _ []int) { signal(t, -l, syscall.SIGINT) }, 1, []string{"interrupted"}},
		"one terminated": {func(t *testing.T, _ int, r []int) {
			signal(t, r[0], syscall.SIGTERM)
		}, 1, []string{"rank 0 was interrupted"}},
		"launcher killed": {func(t *testing.T, l int, _ []int) { signal(t, l, syscall.SIGKILL) }, -1, nil},
	} {
		t.Run(name, func(t *testing.T) {
			p := collsim(t, endless+" -n 3 --timeout 2s")
			ranks, shared := p.ranks(3, "COLLSIM_RANK"), map[string]bool{}
			for _, pid := range ranks {
				for word := range strings.FieldsSeq(procFile(pid, "maps")) {
					shared[word] = strings.HasPrefix(word, "/dev/shm/")
				}
			}
			c.cause(t, p.Process.Pid, ranks)
			p.ends(c.status, c.messages...)
			eventually(t, "all ranks have ended", func() bool {
				return !slices.ContainsFunc(ranks, func(pid int) bool { return stat(pid) != nil })
			})
			for file, isShared := range shared {
				if _, err := os.Stat(file); isShared && err == nil {
					t.Errorf("%s is left", file)
				}
			}
			eventually(t, "their segments are gone", func() bool {
				segments, _ := os.ReadFile("/proc/sysvipc/shm")
				for line := range strings.Lines(string(segments)) {
					if creator, _ := strconv.Atoi(strings.Fields(line)[4]); slices.Contains(ranks, creator) {
						return false
					}
				}
				return true
			})
		})
	}
}

// With large messages, the survivor is most likely reading the other's memory when that dies.
func TestDeathInMidMessage(t *testing.T) {
	rig.EachUCX(t, func(t *testing.T, u rig.UCX) {
		p := collsim(t, "run bcast ompi_pipeline -p segsize=1M -n 2 --size 32M --transport ucx --repeats 10000000",
			"COLLSIM_LIBUCP="+u.Library)
		ranks := p.ranks(2, "COLLSIM_RANK")
		inLoop(t, ranks[1])
		signal(t, ranks[0], syscall.SIGKILL)
		p.ends(1, "rank 0 has died (signal: killed)", "\n  rank 1 ")
	})
}

func as(rank, size int, more ...string) []string {
	return append(more, fmt.Sprint("COLLSIM_RANK=", rank), fmt.Sprint("COLLSIM_SIZE=", size))
}

var portsGiven sync.Map

// freePort never repeats itself, since a parallel test may have yet to bind its port.
func freePort(t *testing.T) string {
	for {
		l := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
		port := l.Addr().(*net.TCPAddr).Port
		_ = l.Close() // nothing has used it
		if _, again := portsGiven.LoadOrStore(port, true); !again {
			return fmt.Sprint(":", port)
		}
	}
}

func TestRanksStartedApart(t *testing.T) {
	rig.SystemUCX(t)
	const token = "COLLSIM_TOKEN=secret"
	for name, where := range map[string]func(*testing.T) string{"folder": (*testing.T).TempDir, "tcp": freePort} {
		test := func(what string, body func(t *testing.T, rank func(id, size int, args string) *process)) {
			t.Run(name+"/"+what, func(t *testing.T) {
				t.Parallel()
				at := where(t)
				body(t, func(id, size int, args string) *process {
					return collsim(t, args+" --rendezvous "+at, as(id, size, token)...)
				})
				wantEmpty(t, at)
			})
		}
		test("in any order", func(t *testing.T, rank func(int, int, string) *process) {
			follower := rank(1, 2, small)
			rank(0, 2, small).reports(2)
			if follower.ends(0).stdout.Len() > 0 {
				t.Errorf("rank 1 prints %s", &follower.stdout)
			}
		})
		test("different arguments", func(_ *testing.T, rank func(int, int, string) *process) {
			other := rank(1, 2, small+" --dtype int32")
			rank(0, 2, small).ends(2, "different arguments", "rank 1: allreduce ring -n 2 --count 2 --dtype int32")
			other.ends(2, "different arguments")
		})
		test("different team sizes", func(_ *testing.T, rank func(int, int, string) *process) {
			other := rank(1, 3, small)
			rank(0, 2, small).ends(2, "different arguments", "rank 1 is one of 3")
			other.ends(2, "different arguments")
		})
		test("one never starts", func(_ *testing.T, rank func(int, int, string) *process) {
			other := rank(2, 3, small+" --timeout 2s")
			rank(0, 3, small+" --timeout 2s").ends(1, "rank 1 never started")
			other.ends(1, "rank 1 never started")
		})
		test("rank 0 never starts", func(_ *testing.T, rank func(int, int, string) *process) {
			rank(1, 2, small+" --timeout 300ms").ends(1, "rank 0 never started")
		})
		test("rank 0 hangs", func(t *testing.T, rank func(int, int, string) *process) {
			leader, other := rank(0, 2, endless+" --timeout 2s"), rank(1, 2, endless+" --timeout 2s")
			inLoop(t, leader.Process.Pid)
			signal(t, leader.Process.Pid, syscall.SIGSTOP)
			other.ends(1, "rank 0 hangs", "rank 1 waits for")
			signal(t, leader.Process.Pid, syscall.SIGCONT)
			leader.ends(1, "rank 1")
		})
	}
}

func TestRanksOfOtherLaunchers(t *testing.T) {
	rig.SystemUCX(t)
	testkit.NeedProgram(t, "timeout", "install coreutils")
	for _, variables := range []string{
		"COLLSIM_SIZE=2 COLLSIM_RANK=", "PMI_SIZE=2 MPI_LOCALNRANKS=2 PMI_RANK=", "PMI_PORT=unused PMI_ID=",
		"PMIX_NAMESPACE=prterun-here-1@1 PMIX_RANK=", "PALS_APID=a PALS_RANKID=",
	} {
		shared := "TMPDIR=" + t.TempDir()
		rank := func(id, args string) *process { // behind a wrapper, so that the ranks have different parents
			words := append([]string{"timeout", "60", program(t)}, strings.Fields(small+args)...)
			return spawn(t, words, append(strings.Fields(variables+id), shared)...)
		}
		other := rank("1", " -n 2")
		rank("0", " -n 2").reports(2)
		other.ends(0)
	}
	collsim(t, small, "PALS_RANKID=0").ends(2, "give collsim that number as -n")
	collsim(t, "run barrier knomial --repeats 1", "PALS_RANKID=1").ends(0, "a whole team of its own")
	step := []string{"SLURM_PROCID=0", "SLURM_STEP_NUM_TASKS=1"}
	collsim(t, small+" -n 2", step...).ends(2, "make -n agree", "unset SLURM_PROCID and SLURM_STEP_NUM_TASKS")
	collsim(t, small+" -n 2", append(step, "SLURM_PTY_PORT=1")...).reports(2)
}

func TestOnlyTheTokenAdmits(t *testing.T) {
	rig.SystemUCX(t)
	port := freePort(t)
	args := small + " --rendezvous " + port
	collsim(t, args, as(0, 2)...).ends(2, "COLLSIM_TOKEN")
	leader := collsim(t, args, as(0, 2, "COLLSIM_TOKEN=right")...)
	collsim(t, args, as(1, 2, "COLLSIM_TOKEN=wrong")...).ends(2, "another token")
	number, _ := strconv.Atoi(port[1:])
	if sockets := procFile(leader.Process.Pid, "net/tcp"); !strings.Contains(sockets,
		fmt.Sprintf("0100007F:%04X 00000000:0000 0A", number)) {
		t.Errorf("rank 0 does not listen on loopback alone:\n%s", sockets)
	}
	// a client at the wrong port
	for _, text := range []string{"", "GET / HTTP/1.0\r\n\r\n", strings.Repeat("x", 10_000)} {
		conn := testkit.Must(net.Dial("tcp", "127.0.0.1"+port))(t)
		defer conn.Close() //nolint:errcheck // the hub may have hung up
		fmt.Fprint(conn, text)
	}
	collsim(t, args, as(1, 2, "COLLSIM_TOKEN=right")...).ends(0)
	leader.reports(2)
}

func TestUnderMPIRun(t *testing.T) {
	rig.SystemUCX(t)
	testkit.NeedProgram(t, "mpirun", "install Debian's openmpi-bin")
	mpirun := func(args string, env ...string) *process {
		words := strings.Fields(
			"mpirun -n 3 --oversubscribe --allow-run-as-root --mca plm isolated --mca oob_tcp_if_include lo")
		return spawn(t, slices.Concat(words, []string{program(t)}, strings.Fields(args)), env...)
	}
	mpirun(small).reports(3)
	mpirun(small, "RANK=0", "WORLD_SIZE=1").reports(3)
	p := mpirun(endless)
	signal(t, p.ranks(3, "OMPI_COMM_WORLD_RANK")[1], syscall.SIGKILL)
	// mpirun passes on the status of whichever rank it reaps first: the killed one, or a survivor.
	_ = p.Wait()
	if p.ProcessState.ExitCode() == 1 {
		p.ends(1, "rank 1 has died")
	} else {
		p.ends(128+int(syscall.SIGKILL), "rank 1 has died")
	}
	mpirun(small+" -n 2").ends(2, "has started 3 ranks")
}

func TestAcrossNetworkNamespaces(t *testing.T) {
	rig.SystemUCX(t)
	testkit.NeedProgram(t, "ip", "install Debian's iproute2")
	spaces := []string{fmt.Sprint("collsim-a", os.Getpid()), fmt.Sprint("collsim-b", os.Getpid())}
	ip := func(format string, args ...any) {
		if out, err := exec.Command("ip", strings.Fields(fmt.Sprintf(format, args...))...).CombinedOutput(); err != nil &&
			os.Getenv("CI") == "" {
			t.Skipf("network namespaces need root: %s", out)
		} else if err != nil {
			t.Fatalf("ip: %s", out)
		}
	}
	for _, space := range spaces {
		ip("netns add %s", space)
		t.Cleanup(func() { ip("netns delete %s", space) })
	}
	ip("-n %s link add wire type veth peer name wire netns %s", spaces[0], spaces[1])
	for i, space := range spaces {
		ip("-n %s address add 192.0.2.%d/24 dev wire", space, i+1)
		ip("-n %s link set wire up", space)
		ip("-n %s link set lo up", space)
	}
	for _, space := range spaces { // UCX takes only devices that have a carrier
		eventually(t, "the link is up", func() bool {
			out, _ := exec.Command("ip", "-n", space, "link", "show", "wire").Output()
			return bytes.Contains(out, []byte("state UP"))
		})
	}
	for _, where := range []string{"192.0.2.1:4000", t.TempDir()} {
		var ranks []*process
		for rank := range 4 {
			words := slices.Concat([]string{"ip", "netns", "exec", spaces[rank/2], program(t)}, strings.Fields(small),
				[]string{"--rendezvous", where})
			ranks = append(ranks, spawn(t, words,
				as(rank, 4, "COLLSIM_TOKEN=secret", "UCX_TLS=tcp,self", "UCX_NET_DEVICES=wire")...))
		}
		ranks[0].reports(4)
		for _, p := range ranks[1:] {
			p.ends(0)
		}
	}
}
