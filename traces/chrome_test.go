package traces_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"testing"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/model"
	"github.com/collsim/collsim/sim"
	"github.com/collsim/collsim/traces"
)

type chromeEvent struct {
	Ph, Name, Bp string
	ID, Pid, Tid int
	Ts, Dur      float64
	Args         struct{ Name string }
}

func (e *chromeEvent) span() (start, end int) {
	start = int(math.Round(1000 * e.Ts))
	return start, start + int(math.Round(1000*e.Dur))
}

// Perfetto drops slices that overlap on a thread, and arrows that lie in no slice or point back in time.
func TestChromeKeepsPerfettosRules(t *testing.T) {
	call := coll.Call{Collective: coll.Allreduce, Ranks: 5, Count: 1001}
	p := testkit.Must(coll.Bind(testkit.Must(algos.Registry().Find(coll.Allreduce, "ring"))(t), call, nil))(t)
	for text, arrowsEach := range map[string]int{"hockney:alpha=3.3,beta=0.37,gamma=0.11": 1,
		"loggp:L=7.7,o=2.4,g=1.1,G=0.37,O=0.013,S=8,gamma=0.11": 3} {
		var out bytes.Buffer
		trace := traces.NewChrome(&out, "a \"call\"\n\x00")
		result := testkit.Must(sim.Run(t.Context(), p, testkit.Must(model.Parse(text))(t),
			sim.Options{Observe: trace.Add}))(t)
		streamed := out.Len()
		var file struct{ TraceEvents []chromeEvent }
		if err := errors.Join(trace.Close(), json.Unmarshal(out.Bytes(), &file)); err != nil || out.Len()-streamed > 5000 {
			t.Fatalf("%s: %d of %d bytes were written before the end, and the error is %v", text, streamed, out.Len(), err)
		}
		names := map[[2]int]string{}
		last := map[[2]int]chromeEvent{}
		sent := map[int]chromeEvent{}
		arrows := 0
		end := 0
		for _, e := range file.TraceEvents {
			thread := [2]int{e.Pid, e.Tid}
			slice, send := last[thread], sent[e.ID]
			from, to := slice.span()
			switch at, until := e.span(); {
			case e.Name == "thread_name":
				names[thread] = e.Args.Name
			case e.Ph == "M":
			case e.Ph == "X" && at >= to && names[thread] != "":
				last[thread], end = e, max(end, until)
			case e.Ph == "s" && at >= from && at < to && send.Ph == "":
				sent[e.ID] = e
			case e.Ph == "f" && at >= from && at < to && e.Bp == "e" && send.Ph == "s" && send.Ts < e.Ts && send.Pid != e.Pid:
				arrows++
			default:
				t.Fatalf("%s: %+v does not fit after %+v", text, e, slice)
			}
		}
		if want := arrowsEach * int(result.Messages); arrows != want || len(sent) != want ||
			end != int((result.Time+500)/1000) || len(names) < 3*call.Ranks {
			t.Errorf("%s: %d of %d arrows on %d tracks, until %d ns of %v", text, arrows, want, len(names), end, result.Time)
		}
	}
}

type chromeFullDisk struct{}

func (chromeFullDisk) Write([]byte) (int, error) { return 0, errors.ErrUnsupported }

func TestChromeReportsAFailedWrite(t *testing.T) {
	trace := traces.NewChrome(chromeFullDisk{}, "")
	for i := range int64(1000) {
		trace.AddStep("latency", 0, i, i+1)
	}
	if err := trace.Close(); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("got %v", err)
	}
}
