package capture

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/bits"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/suggest"
)

// knownUCC is the version whose inner structures native/ucc_hooks.c restates.
const knownUCC = "1.8"

// mostUCCRanks is the largest team, as in native/ucc.h.
const mostUCCRanks = 64

// uccDefault stands for UCC's own choice.
const uccDefault = "ucc_default"

// An installedUCC is one algorithm of TL/UCP, as a build of UCC runs it.
type installedUCC struct {
	*pool
	alg     *coll.Algorithm
	tune    string
	timeout time.Duration
}

// OpenUCC returns an algorithm of the UCC that is installed under a prefix. It
// has those of params that UCC has a setting for. The caller closes the source.
func OpenUCC(ctx context.Context, prefix string, kind coll.Collective, name string, params []coll.Param,
	timeout time.Duration) (*Source, error) {
	prefix, err := filepath.Abs(prefix)
	if err == nil {
		err = checkUCCVersion(prefix)
	}
	if err != nil {
		return nil, err
	}
	u := &installedUCC{timeout: cmp.Or(timeout, DefaultTimeout)}
	u.alg = &coll.Algorithm{Collective: kind, Name: name, Summary: "an installed UCC"}
	for _, p := range params {
		if uccSetting(kind, name, p.Name) != "" {
			u.alg.Params = append(u.alg.Params, p)
		}
	}
	if u.tune, err = uccTune(ctx, prefix, kind, name); err != nil {
		return nil, err
	}
	if u.pool, err = buildUCCRecorder(ctx, prefix); err != nil {
		return nil, err
	}
	s := newSource(u.alg, u)
	s.Bounds = Bounds{Memory: new(coll.Host), MostRanks: 8, Search: 300}
	return s, nil
}

func checkUCCVersion(prefix string) error {
	header, err := os.ReadFile(filepath.Join(prefix, "include/ucc/api/ucc_version.h"))
	found := regexp.MustCompile(`UCC_VERSION_STRING\s+"([^"]*)"`).FindSubmatch(header)
	if err != nil || found == nil {
		return fmt.Errorf("no UCC is installed under %s: give the prefix that has include/ucc, lib and bin/ucc_info", prefix)
	}
	if version := string(found[1]); !strings.HasPrefix(version+".", knownUCC+".") {
		return fmt.Errorf("%s has UCC %q, and collsim knows the inner structures of UCC %s only: use a build of that",
			prefix, version, knownUCC)
	}
	return nil
}

// uccTune returns the value of UCC_TL_UCP_TUNE that forces an algorithm. UCC would ignore one that it does not know.
func uccTune(ctx context.Context, prefix string, kind coll.Collective, name string) (string, error) {
	cmd := exec.CommandContext(ctx, filepath.Join(prefix, "bin/ucc_info"), "-A")
	cmd.Env = uccEnvironment()
	listing, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("cannot list the algorithms of the UCC under %s: %w", prefix, err)
	}
	_, rest, _ := strings.Cut(string(listing), "tl/ucp algorithms:\n")
	rest, _, _ = strings.Cut(rest, "\n\n")
	var names []string
	collective := ""
	for line := range strings.Lines(rest) {
		switch fields := strings.Fields(line); {
		case len(fields) == 1:
			collective = strings.ToLower(fields[0])
		case len(fields) > 2 && collective == kind.String():
			names = append(names, fields[2])
		}
	}
	switch {
	case names == nil:
		return "", fmt.Errorf("the UCC under %s has no %v in TL/UCP: name another collective", prefix, kind)
	case name != uccDefault && !slices.Contains(names, name):
		return "", fmt.Errorf("the UCC under %s: %w", prefix, suggest.Unknown(kind.String()+" algorithm", name, names))
	case name == "onesided" || name == "sliding_window":
		return "", fmt.Errorf("UCC's %v %s is one-sided, and only sends and receives are recorded", kind, name)
	case name == uccDefault || len(names) == 1:
		return "", nil
	}
	return fmt.Sprintf("%v:0-inf:@%s", kind, name), nil
}

// uccEnvironment leaves out the user's settings of UCC and UCX, so that a result depends on the command alone.
func uccEnvironment() []string {
	env := slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "UCC_") || strings.HasPrefix(v, "UCX_")
	})
	return append(env, "UCC_CONFIG_FILE=", "UCC_CLS=basic", "UCC_TLS=ucp,self", "UCC_TL_UCP_RANKS_REORDERING=n",
		"UCX_TLS=self", "UCX_MODULES=cma", "UCX_HANDLE_ERRORS=none", "UCX_MEM_EVENTS=n")
}

func buildUCCRecorder(ctx context.Context, prefix string) (*pool, error) {
	w, err := newWorkshop(ctx)
	if err != nil {
		return nil, err
	}
	defer w.remove()
	sources := []string{"wire.c", "ucc_hooks.c", "ucc_teams.c", "ucc_main.c"}
	if err := w.compileRecorder(sources, "-O2", "-I", filepath.Join(prefix, "include")); err != nil {
		return nil, fmt.Errorf("%w\nif it lacks the headers of UCX, name their folder in the variable CPATH", err)
	}
	args := []string{"-rdynamic", w.path("recorder.o"), "-o", w.path("recorder")}
	for _, name := range []string{"lib", "lib64"} {
		dir := filepath.Join(prefix, name)
		args = append(args, "-L", dir, "-Xlinker", "-rpath", "-Xlinker", dir)
	}
	// With these tags the prefix goes before LD_LIBRARY_PATH, which may name another UCC.
	if err := w.compile("collsim's recorder", append(args, "-Wl,--disable-new-dtags", "-lucc", "-ldl")...); err != nil {
		return nil, err
	}
	return w.pool("recorder")
}

var pipelineParams = []string{"thresh", "fragsize", "nfrags", "pdepth", "order"}

// uccSetting returns the name of TL/UCP's setting for a parameter of the catalogue, or "" if it has none.
func uccSetting(kind coll.Collective, algorithm, param string) string {
	owner := strings.ToUpper(kind.String())
	switch {
	case algorithm == uccDefault || algorithm == "hybrid":
		return ""
	case kind == coll.Allgatherv:
		owner = "ALLGATHER"
	case kind == coll.Allreduce && algorithm == "ring":
		owner = "REDUCE_SCATTER"
	}
	variant := strings.ToUpper(strings.TrimSuffix(strings.TrimSuffix(algorithm, "knomial"), "_"))
	if variant != "" {
		owner += "_" + variant
	}
	switch {
	case param == "radix":
		return owner + "_KN_RADIX"
	case param == "posts":
		return owner + "_NUM_POSTS"
	case param == "bidir":
		return owner + "_BIDIRECTIONAL"
	case slices.Contains(pipelineParams, param):
		return owner + "_KN_PIPELINE"
	}
	return ""
}

// settings returns lines of NAME=VALUE for the parameters that are not at their defaults.
func (u *installedUCC) settings(params coll.Params) string {
	var lines []string
	for _, p := range u.alg.Params {
		name, v := uccSetting(u.alg.Collective, u.alg.Name, p.Name), params.Int(p.Name)
		switch {
		case v == p.Default && p.Derive == nil: // else UCC would go by the machine that records
		case p.Name == "bidir":
			lines = append(lines, name+"=n")
		case p.Name == "thresh":
			line := fmt.Sprintf("%s=thresh=%d:nfrags=%d:pdepth=%d:%s", name, v, params.Int("nfrags"),
				params.Int("pdepth"), params.Text("order"))
			if size := params.Int("fragsize"); size != coll.Inf {
				line += fmt.Sprint(":fragsize=", size)
			}
			lines = append(lines, line)
		case !slices.Contains(pipelineParams, p.Name):
			lines = append(lines, name+"="+strconv.Itoa(v))
		}
	}
	return strings.Join(lines, "\n")
}

func (u *installedUCC) supports(ranks int, a coll.Args) error {
	switch {
	case ranks > mostUCCRanks:
		return fmt.Errorf("an installed UCC is recorded on at most %d ranks", mostUCCRanks)
	case a.Memory != coll.Host:
		return errors.New("an installed UCC is recorded only in host memory")
	case a.Op == coll.Avg && a.DType >= coll.Int8 && a.DType <= coll.Uint128:
		return errors.New("UCC divides before it adds, so an average of integers is not recorded")
	}
	return nil
}

func (u *installedUCC) job(ranks, rank int, a coll.Args) job {
	j := jobOf(u.alg.Collective, ranks, rank, a)
	j.params = u.settings(a.Params)
	return j
}

func (*installedUCC) check(job, func(job) *trace) error { return nil } // each rank runs alone

func noLines(position) string { return "" }

func (u *installedUCC) record(j job, work int) *trace {
	layout, err := layoutOf(j.call)
	if err != nil {
		return failed(declined, "cannot be called: %v", err)
	}
	// A recorder serves all teams up to its size.
	size := strconv.Itoa(max(8, 1<<bits.Len(uint(j.call.Ranks-1))))
	env := append(uccEnvironment(), "COLLSIM_RANKS="+size, "UCC_TL_UCP_TUNE="+u.tune)
	reply, err := u.ask(size, env, uccRequest(j, layout, work, u.timeout))
	if err != nil {
		return failed(refused, "ends the recorder: %v", err)
	}
	t := readTrace(reply, noLines)
	t.layOut(layout, noLines)
	return t
}

// run takes later calls of a row to show the other paths that timing can take.
func (u *installedUCC) run(c coll.Comm, a coll.Args, get func(job) *trace) {
	j := u.job(c.Size(), c.Rank(), a)
	t := get(j)
	if t.failure != nil {
		t.failure.raise(u.alg, &j.call)
	}
	r := &t.ranks[c.Rank()]
	r.player(c, a, a.Repeat%len(r.calls)).inLanes(c)
}

func (*installedUCC) caveats(seen trait) []string {
	lines := []string{
		"every timing: one step is taken to wait for another if it did so with each message in turn held back",
		"UCC's own handling of active sets, placements and repeated requests",
	}
	if seen&sampled != 0 {
		lines = append(lines, "all of the choices that it makes by timing, which are only sampled")
	}
	return lines
}
