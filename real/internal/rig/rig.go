// Package rig finds what the tests of a real run need. .ci/real-deps installs all of it.
package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/real/internal/dl"
)

const remedy = "source .ci/real-deps"

// NeedLibraries skips the test in a build that cannot load any.
func NeedLibraries(t *testing.T) {
	t.Helper()
	if !dl.Available {
		t.Skip(dl.ErrUnavailable)
	}
}

// A UCX is one installation.
type UCX struct{ Library, Headers string }

// EachUCX runs a subtest with the system's UCX, and one with conda-forge's.
func EachUCX(t *testing.T, test func(t *testing.T, u UCX)) {
	t.Run("system", func(t *testing.T) { test(t, SystemUCX(t)) })
	t.Run("conda-forge", func(t *testing.T) {
		prefix := prefix(t, "COLLSIM_TEST_UCX", "ucx_info")
		test(t, UCX{filepath.Join(prefix, "lib", "libucp.so.0"), filepath.Join(prefix, "include")})
	})
}

// SystemUCX returns Debian's UCX.
func SystemUCX(t *testing.T) UCX {
	t.Helper()
	NeedLibraries(t)
	testkit.NeedProgram(t, "ucx_info", "install Debian's ucx-utils and libucx-dev")
	return UCX{"libucp.so.0", "/usr/include"}
}

func prefix(t *testing.T, variable, program string) string {
	t.Helper()
	NeedLibraries(t)
	dir := os.Getenv(variable)
	if dir == "" {
		dir = "$" + variable
	}
	testkit.NeedProgram(t, filepath.Join(dir, "bin", program), remedy)
	return dir
}

// A Toolkit is the parts of CUDA's that need no GPU.
type Toolkit struct{ Assembler, Headers, Stub string }

// CUDA returns conda-forge's toolkit.
func CUDA(t *testing.T) Toolkit {
	t.Helper()
	dir := prefix(t, "COLLSIM_TEST_CUDA", "ptxas")
	target, _ := filepath.Glob(filepath.Join(dir, "targets", "*"))
	if len(target) != 1 {
		t.Fatalf("%s has no headers for one target: %s", dir, remedy)
	}
	return Toolkit{filepath.Join(dir, "bin", "ptxas"), filepath.Join(target[0], "include"),
		filepath.Join(target[0], "lib", "stubs", "libcuda.so")}
}

// StandIn builds the stand-in for libcuda, and returns its file.
func StandIn(t *testing.T) string {
	t.Helper()
	library := filepath.Join(t.TempDir(), "libcuda.so.1")
	source := filepath.Join(testkit.Root(), "real", "internal", "cuda", "testdata", "standin.c")
	gcc(t, "", "-O1", "-shared", "-fPIC", "-I", CUDA(t).Headers, "-o", library, source, "-lm")
	return library
}

// Assert has the C compiler check that each expression has its value, given a header.
func Assert(t *testing.T, folder, header string, values map[string]int) {
	t.Helper()
	source := "#include <stddef.h>\n#include <" + header + ">\n"
	for expression, value := range values {
		source += fmt.Sprintf("_Static_assert((%s) == %d, %q);\n", expression, value, expression)
	}
	gcc(t, source, "-fsyntax-only", "-I", folder, "-x", "c", "-")
}

func gcc(t *testing.T, input string, args ...string) {
	t.Helper()
	testkit.NeedProgram(t, "gcc", "install Debian's gcc")
	cmd := exec.CommandContext(t.Context(), "gcc", args...)
	cmd.Stdin = strings.NewReader(input)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, out)
	}
}
