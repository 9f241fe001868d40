package capture

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/collsim/collsim/internal/base/shell"
)

//go:embed native
var native embed.FS

// compileTime is how long one run of the compiler may take.
const compileTime = 2 * time.Minute

// A workshop is a temporary folder with the recorders' sources, and a compiler.
type workshop struct {
	ctx      context.Context
	dir      string
	compiler []string
}

func newWorkshop(ctx context.Context) (*workshop, error) {
	if runtime.GOOS != "linux" {
		return nil, errors.New("compiled code can be recorded only on Linux: use a Linux machine or container")
	}
	compiler, err := findCompiler()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "collsim-")
	if err != nil {
		return nil, fmt.Errorf("%w: set TMPDIR to a folder that can be written", err)
	}
	w := &workshop{ctx: ctx, dir: dir, compiler: compiler}
	sources, _ := fs.Sub(native, "native") // the name is valid
	if err := os.CopyFS(dir, sources); err != nil {
		w.remove()
		return nil, err
	}
	return w, nil
}

func findCompiler() ([]string, error) {
	words, err := shell.Split(os.Getenv("CC"))
	if err != nil {
		return nil, fmt.Errorf("cannot read the variable CC: %w", err)
	}
	if len(words) > 0 {
		if _, err := exec.LookPath(words[0]); err != nil {
			return nil, fmt.Errorf("there is no C compiler %q, which the variable CC names: set CC to gcc or clang", words[0])
		}
		return words, nil
	}
	for _, name := range []string{"gcc", "cc", "clang"} { // gcc reports the most of what a loop does
		if _, err := exec.LookPath(name); err == nil {
			return []string{name}, nil
		}
	}
	return nil, errors.New("this target needs a C compiler, and there is no cc, gcc or clang on the PATH: " +
		"install one, or set CC")
}

func (w *workshop) isClang() bool {
	cmd := exec.CommandContext(w.ctx, w.compiler[0], slices.Concat(w.compiler[1:], []string{"--version"})...)
	version, _ := cmd.Output() // compiling will tell of a failure
	return strings.Contains(string(version), "clang")
}

func (w *workshop) remove() { _ = os.RemoveAll(w.dir) } // nothing can be done about a failure

func (w *workshop) path(name string) string { return filepath.Join(w.dir, name) }

// compile runs the compiler. The error has its output as it is.
func (w *workshop) compile(what string, args ...string) error {
	ctx, cancel := context.WithTimeout(w.ctx, compileTime)
	defer cancel()
	cmd := exec.CommandContext(ctx, w.compiler[0], slices.Concat(w.compiler[1:], args)...)
	cmd.Env = append(os.Environ(), "TMPDIR="+w.dir)
	cmd.WaitDelay = 100 * time.Millisecond
	output, err := cmd.CombinedOutput()
	if err != nil {
		return fmt.Errorf("%s cannot compile %s:\n%s", w.compiler[0], what,
			cmp.Or(strings.TrimSpace(string(output)), err.Error()))
	}
	return nil
}

// compileRecorder makes recorder.o of some of the sources. They are one unit, since that is quickest.
func (w *workshop) compileRecorder(sources []string, flags ...string) error {
	var unit strings.Builder
	for _, name := range sources {
		fmt.Fprintf(&unit, "#include %q\n", name)
	}
	if err := os.WriteFile(w.path("recorder.c"), []byte(unit.String()), 0o600); err != nil {
		return err
	}
	return w.compile("collsim's recorder", append(flags, "-c", "-std=gnu11", "-Og", "-fPIE", "-fvisibility=hidden",
		"-fno-omit-frame-pointer", "-D_GNU_SOURCE", "-U_FORTIFY_SOURCE", w.path("recorder.c"), "-o",
		w.path("recorder.o"))...)
}

// pool opens a program and the files that it needs, so that they outlast the folder.
func (w *workshop) pool(names ...string) (*pool, error) {
	p := &pool{}
	for _, name := range names {
		f, err := os.Open(w.path(name))
		if err != nil {
			p.close()
			return nil, err
		}
		p.files = append(p.files, f)
	}
	return p, nil
}
