package cli_test

import (
	"bytes"
	"context"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/cli"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/internal/testkit"
)

// explainBrowser opens a file in headless Chromium, and returns a function that lists what the page has asked for.
func explainBrowser(t *testing.T, path string) (ctx context.Context, requests func() []string) {
	t.Helper()
	testkit.NeedProgram(t, "chromium", "install Debian's chromium")
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(testkit.Must(exec.LookPath("chromium"))(t)), chromedp.WindowSize(1400, 1100),
		chromedp.WSURLReadTimeout(2 * time.Minute),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
	}
	for flag := range strings.FieldsSeq("headless disable-gpu disable-quic no-first-run disable-background-networking " +
		"disable-component-update disable-sync") {
		options = append(options, chromedp.Flag(flag, true))
	}
	ctx, stop := context.WithTimeout(context.Background(), 3*time.Minute)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewExecAllocator(ctx, options...) // with a new, empty profile
	t.Cleanup(stop)
	ctx, stop = chromedp.NewContext(ctx)
	t.Cleanup(stop)
	var mutex sync.Mutex
	var urls []string
	err := chromedp.Listen(ctx, func(event any) {
		if e, ok := event.(*network.EventRequestWillBeSent); ok && !strings.HasPrefix(e.Request.URL, "data:") {
			mutex.Lock()
			defer mutex.Unlock()
			urls = append(urls, e.Request.URL)
		}
	})
	if err == nil {
		err = chromedp.Do(ctx, chromedp.Navigate("file://"+path))
	}
	if err != nil {
		t.Fatal(err)
	}
	return ctx, func() []string {
		mutex.Lock()
		defer mutex.Unlock()
		return urls
	}
}

func explainAsk[T any](ctx context.Context, t *testing.T, expression string) T {
	t.Helper()
	return testkit.Must(chromedp.Run(ctx, chromedp.Evaluate[T](expression)))(t)
}

func TestReportInABrowser(t *testing.T) {
	const markup = `</title></pre><img id=added src=added.png><script>document.title='ran'</script>&amp;`
	folder := t.TempDir()
	machine, path := filepath.Join(folder, "<b id=added>.yaml"), filepath.Join(folder, "report.html")
	file := fmt.Sprintf("format: collsim-machine\nversion: 1\nname: %[1]q\ndescription: %[1]q\nsource: "+
		"%[1]q\ntiers:\n  network: {L: 1us, o: 100ns, G: 10GB/s}\n", markup)
	if err := os.WriteFile(machine, []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	explainRun(t, 0, "report bcast -n 8 --sizes 1K,32K,1M --machine", machine, "-o", path)
	ctx, requests := explainBrowser(t, path)

	if n := explainAsk[int](ctx, t, `document.querySelectorAll("#added, script").length`); n != 0 {
		t.Errorf("the machine's text has become %d elements", n)
	}
	explainSays(t, explainAsk[string](ctx, t, "document.title"), markup)
	settings, _ := explainRun(t, 0, "tune bcast -n 8 --sizes 1K,32K,1M --format ucc --machine", machine)
	explainSays(t, explainAsk[string](ctx, t, "document.body.innerText"), "Collectives on "+markup, "numbers: "+markup,
		"collsim report bcast -n 8 --sizes 1K,32K,1M --machine '"+machine+"'", "ompi_binomial 3 3.000 0.000",
		"1 KiB 1 KiB ompi_basic_linear",
		"Verification: no fault", strings.Join(strings.Fields(settings), " "))
	if !explainAsk[bool](ctx, t, "document.images.length == 1 && document.images[0].naturalWidth > 500") {
		t.Error("the figure has not loaded")
	}

	const shown = `[...document.querySelectorAll(".tip")].filter(e => e.checkVisibility()).map(e => e.innerText)`
	if tips := explainAsk[[]string](ctx, t, shown); len(tips) != 0 {
		t.Errorf("without a pointer the page shows %q", tips)
	}
	// The middle of the first panel is the middle size.
	at := explainAsk[[2]float64](ctx, t,
		`(r => [r.left + r.width*0.24, r.top + r.height/2])(document.images[0].getBoundingClientRect())`)
	if err := chromedp.Do(ctx, chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, at[0], at[1])); err != nil {
		t.Fatal(err)
	}
	simulated, _ := explainRun(t, 0, "explain bcast dbt -n 8 --size 32K --json --machine", machine)
	var dbt explainAccount
	if err := json.Unmarshal([]byte(simulated), &dbt); err != nil {
		t.Fatal(err)
	}
	if tips := explainAsk[[]string](ctx, t, shown); len(tips) != 1 {
		t.Errorf("under the pointer the page shows %q", tips)
	} else {
		explainSays(t, tips[0], "32 KiB on 8 ranks", "dbt "+units.Time(float64(dbt.Time)))
	}
	if got := requests(); len(got) != 1 {
		t.Errorf("the page has asked for %q, want only itself", got)
	}
}

func TestReportNamesAFaultyAlgorithmAndDoesNotTimeIt(t *testing.T) {
	registry := algos.Registry()
	if err := registry.Add(&coll.Algorithm{Collective: coll.Gather, Name: "idle", Summary: "does nothing",
		Run: func(coll.Comm, coll.Args) {}}); err != nil {
		t.Fatal(err)
	}
	var page, messages bytes.Buffer
	if got := cli.Run(t.Context(), registry, strings.Fields("report gather -n 2,3 --sizes 8,16"), &page,
		&messages); got != 1 {
		t.Fatalf("the exit status is %d: %s", got, &messages)
	}
	explainSays(t, page.String(), `<td>idle<td><span class="fault">FAILED`, "collsim verify gather idle",
		"the winners of gather")
	if strings.Contains(page.String(), `idle<td class="number">`) {
		t.Error("the faulty algorithm has a time or a cost")
	}
}

func TestReportAsDataAndItsRefusals(t *testing.T) {
	out, _ := explainRun(t, 0, "report barrier scan barrier -n 4 --size 8 --csv")
	if rows := testkit.Must(csv.NewReader(strings.NewReader(out)).ReadAll())(t); len(rows) != 1+8+2 {
		t.Errorf("got\n%s", out)
	}
	out, _ = explainRun(t, 0, "report scan -n 2 --size 8 --json")
	explainSays(t, out, "Not tuned: none of these", `"model_changes": []`)
	out, _ = explainRun(t, 0, "report bcast -n 2 --sizes 0,8 --machine h100 --mem cuda --json")
	explainSays(t, out, `"ok": true`, `"verification": [`, `"library": "NCCL"`)
	out, _ = explainRun(t, 0, "report barrier bcast -n 1,2 --size 0")
	explainSays(t, out, "barrier by team size")
	t.Chdir(t.TempDir())
	for command, says := range map[string]string{
		"report allreduc": "allreduce", "report -p radix=2": "use compare", "report -n 1:20": "8 team sizes",
		"report --machine laptop -n 9": "do not fit",
		"report allreduce -n 20000":    "too large for a report",
	} {
		_, messages := explainRun(t, 2, command+" -o r.html")
		explainSays(t, messages, says)
		if len(testkit.Must(os.ReadDir("."))(t)) > 0 {
			t.Fatalf("%s leaves a file", command)
		}
	}
}
