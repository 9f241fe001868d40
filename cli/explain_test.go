package cli_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/cli"
	"github.com/collsim/collsim/internal/testkit"
)

// explainRun runs a command line, and then further arguments as they are. It must exit with the given status.
func explainRun(t *testing.T, status int, command string, more ...string) (stdout, stderr string) {
	t.Helper()
	var out, messages bytes.Buffer
	if got := cli.Run(t.Context(), algos.Registry(), append(strings.Fields(command), more...), &out,
		&messages); got != status {
		t.Fatalf("%s exits with %d, want %d:\n%s%s", command, got, status, &out, &messages)
	}
	return out.String(), messages.String()
}

// explainSays checks that each phrase is in a text, whatever the spacing.
func explainSays(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), phrase) {
			t.Errorf("%q is not in\n%.3000s", phrase, text)
		}
	}
}

type explainAccount struct {
	Time  int64 `json:"time_ps"`
	Parts []struct {
		Cause string
		Time  int64 `json:"time_ps"`
	}
	Path []struct {
		End int64 `json:"end_ps"`
	}
	Winner *string
	Vs     *explainAccount
}

func explainJSON(t *testing.T, command string) (a explainAccount) {
	t.Helper()
	out, _ := explainRun(t, 0, command+" --json")
	if err := json.Unmarshal([]byte(out), &a); err != nil {
		t.Fatalf("%s: %v\n%s", command, err, out)
	}
	return a
}

const explainTextbook = " -n 4 --size 400 --dtype uint8 --model hockney:alpha=7,beta=2,gamma=3"

func TestExplainWorkedByHand(t *testing.T) {
	out, _ := explainRun(t, 0, "explain allreduce ring -p bidir=0"+explainTextbook)
	explainSays(t, out, "latency 42 2.0% 6 × 7 ns", "bandwidth 1200 56.0% 6 × 200 ns", "reduction 900 42.0% 3 × 300 ns",
		"total 2142",
		"Lower bound: 1.207 µs", "ring takes 1.77x", "42% 58% 600 B 600 B")
	out, _ = explainRun(t, 0, "explain allreduce knomial --vs ring:bidir=0 -p radix=2"+explainTextbook)
	explainSays(t, out, "ring:bidir=0 wins by 1.872 µs (1.87x): it saves 1.500 µs of reduction and 400.0 ns of bandwidth.",
		"latency 14 2 42 6 +28", "messages 8 24")
	out, _ = explainRun(t, 0,
		"explain alltoall pairwise --machine ethernet -n 48 --size 64K --slow-link node2/down=4 --slow-rank 7=400")
	explainSays(t, out, "load node2/down 32.0 MiB 288 MB/s", "of the path 7 ")
}

func TestExplainAddsUpToTheLastDigit(t *testing.T) {
	row := regexp.MustCompile(`(?m)^  (\w+) +(\d+\.?\d*) +(\d+\.\d)%`)
	digits := func(s string) int { return testkit.Must(strconv.Atoi(strings.ReplaceAll(s, ".", "")))(t) }
	for _, call := range []string{
		"allreduce ring -n 7 --count 100003", "reduce srg -n 70 --size 1M --machine infiniband --skew 3us --noise 5%",
		"bcast dbt --grid 4x4 --size 3K --machine mi250x --mem cuda -p staged=1", "barrier knomial -n 13",
		"../traces/testdata/pingpong.goal",
	} {
		out, _ := explainRun(t, 0, "explain "+call)
		rows := row.FindAllStringSubmatch(out, -1)
		time := 0
		share := 0
		for _, r := range rows[:len(rows)-1] {
			time, share = time+digits(r[2]), share+digits(r[3])
		}
		if total := rows[len(rows)-1]; len(rows) < 8 || total[1] != "total" || time != digits(total[2]) || share != 1000 {
			t.Errorf("%s: the rows add up to %d and %d:\n%s", call, time, share, out)
		}
		a, sum := explainJSON(t, "explain --path "+call), int64(0)
		for _, part := range a.Parts {
			sum += part.Time
		}
		if sum != a.Time || a.Path[len(a.Path)-1].End != sum {
			t.Errorf("%s: the parts add up to %d of %d ps", call, sum, a.Time)
		}
		simulated, _ := explainRun(t, 0, "sim --json "+call)
		explainSays(t, simulated, `"time_ns": `+strconv.FormatFloat(float64(sum)/1000, 'f', -1, 64)+",")
	}
}

func TestExplainTakesFilesOnEitherSide(t *testing.T) {
	t.Chdir(t.TempDir())
	explainRun(t, 0, "schedule allreduce ring -n 5 --count 50 -o =ring.json")
	for _, command := range []string{"=ring.json --vs ring", "allreduce ring --vs =ring.json",
		"allreduce =ring.json --vs =ring.json"} {
		if a := explainJSON(t, "explain "+command); a.Vs.Time != a.Time || a.Winner != nil {
			t.Errorf("%s: %d against %d ps", command, a.Time, a.Vs.Time)
		}
	}
	out, _ := explainRun(t, 0, "explain =ring.json --vs knomial --csv")
	explainSays(t, out, " '=ring.json,latency,", " knomial,latency,")
}

func TestEveryFigureInEveryFormat(t *testing.T) {
	for _, c := range []struct {
		status  int
		command string
		shows   string
	}{
		{0, "compare bcast -n 8 --sizes 1K:8K", "bus bandwidth (GB/s)"},
		{0, "compare barrier -n 2:16:x2", ">ranks<"},
		{0, "compare bcast knomial dbt -n 4,8 --sizes 1K:4K --figure scaling", ">2 KiB<"},
		{0, "compare bcast knomial dbt -n 2:9 --sizes 1K:1M", "A  knomial"},
		{0, "explain bcast knomial --vs dbt -n 4", "critical path"},
		{0, "sim allreduce knomial -n 1000 --size 8", "Colours mix"},
		{0, "sim barrier knomial -n 1", "critical path"},
		{0, "explain alltoall pairwise --machine ethernet -n 80 --size 1K --figure links", "node4/up"},
		{0, "sim allgather ring -n 130 --size 8 --figure traffic", "A cell sums 4 × 4 ranks."},
		{0, "schedule reduce knomial -n 3 --count 2", "send src[0:2] to 0"},
		{1, "verify allgather broken_send_first -n 1:3", "named above"},
	} {
		for format, start := range map[string]string{"svg": "<?xml", "png": "\x89PNG", "pdf": "%PDF"} {
			path := filepath.Join(t.TempDir(), "figure."+format)
			explainRun(t, c.status, c.command, "--plot", path)
			if got := string(testkit.Must(os.ReadFile(path))(t)); !strings.HasPrefix(got, start) ||
				format == "svg" && !strings.Contains(got, c.shows) {
				t.Errorf("%s: the %s starts with %.8q, or lacks %q", c.command, format, got, c.shows)
			}
		}
	}
}

func TestTracesNameRanksLanesAndThePath(t *testing.T) {
	path := filepath.Join(t.TempDir(), "trace.json")
	for _, command := range []string{"sim", "explain"} {
		explainRun(t, 0, command+" allreduce ring -n 5 --size 1K", "--trace", path)
		got := testkit.Must(os.ReadFile(path))(t)
		explainSays(t, string(got), `"rank 4"`, `"lane 2"`, `"ph":"f"`)
		if !json.Valid(got) || bytes.Contains(got, []byte("critical path")) != (command == "explain") {
			t.Errorf("%s wrote\n%.2000s", command, got)
		}
	}
}

func TestARealTraceJoinsEachSendToItsReceive(t *testing.T) {
	path := filepath.Join(t.TempDir(), "trace.json")
	explainRun(t, 0, "run allreduce ring -n 3 --size 12K --repeats 1 --warmup 0", "--trace", path)
	type event struct {
		Ph, Name     string
		ID, Pid, Tid int
		Ts, Dur      float64
	}
	var file struct{ TraceEvents []event }
	if err := json.Unmarshal(testkit.Must(os.ReadFile(path))(t), &file); err != nil {
		t.Fatal(err)
	}
	last, ends := map[int]event{}, map[string]map[int]event{"s": {}, "f": {}}
	for _, e := range file.TraceEvents {
		if before := last[e.Tid]; e.Ph == "X" && e.Ts < before.Ts+before.Dur-1e-6 {
			t.Errorf("%+v overlaps %+v", e, before)
		} else if e.Ph == "X" {
			last[e.Tid] = e
		} else if e.Name == "message" {
			e.Name = before.Name
			ends[e.Ph][e.ID] = e
		}
	}
	for id, send := range ends["s"] {
		if recv := ends["f"][id]; send.Name != "send to "+strconv.Itoa(recv.Pid-2) ||
			recv.Name != "recv from "+strconv.Itoa(send.Pid-2) {
			t.Errorf("%+v is joined to %+v", send, recv)
		}
	}
	if len(ends["s"]) != 18 || len(ends["f"]) != 18 {
		t.Errorf("%d arrows start and %d end, want 18", len(ends["s"]), len(ends["f"]))
	}
}

func TestWhatCannotBeWrittenLeavesNoFile(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, c := range []struct {
		status        int
		command, says string
	}{
		{2, "explain", "give a collective and an algorithm"},
		{2, "explain allreduce --vs ring", "name an algorithm"},
		{2, "explain allreduce ring --vs rign", "ring"},
		{2, "explain allgather ring --vs neighbor -n 3", "even"},
		{2, "explain allreduce ring --vs dbt -n 2,4", "use compare"},
		{2, "explain allreduce ring --vs dbt --trace t.json", "one run"},
		{2, "explain allreduce ring --model loggopsim", "use loggp"},
		{2, "sim allreduce ring --model loggopsim --trace t.json", "use loggp"},
		{2, "sim allreduce ring -n 4096 --trace t.json", "or --plot"},
		{2, "sim allreduce ring --trace missing/t.json", "choose a folder"},
		{2, "sim allreduce ring --plot t.gif", ".png, .svg or .pdf"},
		{2, "sim allreduce ring --figure links", "add --plot"},
		{2, "sim allreduce ring --plot t.png --figure link", "links"},
		{2, "sim allreduce ring --plot t.png --figure links", "no load to draw: use a machine"},
		{2, "sim bcast knomial -n 1 --plot t.png --figure traffic", "sends no message"},
		{2, "compare bcast -n 1:9 --plot t.png --figure sizes", "figure winners"},
		{2, "compare barrier --plot t.png --figure sizes", "no message size"},
		{2, "compare allgather neighbor -n 3 --plot t.png", "nothing to draw"},
		{2, "schedule allreduce ring -n 17 --plot t.png", "room for 16 ranks"},
		{2, "schedule bcast ompi_pipeline -n 2 --size 1M -p segsize=1K --plot t.png", "100 steps"},
		{2, "run allreduce ring --trace t.json", "one --size"},
		{1, "run allreduce broken_remainder -n 3 --count 4 --trace t.json", "rank"},
		{2, "compare bcast -n 2:5 --shard 1/3 --plot t.png", "merge"},
		{1, "sim alltoallv broken_skipped_empty --counts 0,0,0,0 --trace t.json", "verify"},
		{1, "verify allreduce broken_remainder -n 17 --count 18 --plot t.png", "t.png was not written"},
		{0, "verify bcast knomial -n 3 --count 1 --plot t.png", "no counterexample"},
	} {
		_, messages := explainRun(t, c.status, c.command)
		explainSays(t, messages, c.says)
		if left := testkit.Must(os.ReadDir("."))(t); len(left) > 0 {
			t.Fatalf("%s leaves %v", c.command, left)
		}
	}
}

func TestEveryByteLeavesByAPort(t *testing.T) {
	_, out, _ := runLine(t, "explain allgather ring -n 16 --size 1M --inplace --machine h100 --mem cuda --json")
	var account struct {
		Ports []struct {
			Class string
			Bytes int
		}
	}
	if err := json.Unmarshal([]byte(out), &account); err != nil {
		t.Fatal(err)
	}
	blocks := map[string]int{}
	for _, port := range account.Ports {
		blocks[port.Class] += port.Bytes >> 20
	}
	if blocks["gpu"] != 14*15 || blocks["network"] != 2*15 || len(blocks) != 2 {
		t.Errorf("got these MiB: %v", blocks)
	}
}
