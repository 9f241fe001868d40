package cuda

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/real/internal/kernel"
	"github.com/collsim/collsim/real/internal/rig"
	"github.com/collsim/collsim/real/internal/transport"
)

func kinds() (all []kind) {
	for d := range coll.DType(len(coll.DTypeNames())) {
		for op := range coll.Avg {
			if Supports(d, op) == nil {
				all = append(all, kind{d, op})
			}
		}
	}
	return all
}

func TestConstantsAreThoseOfTheHeader(t *testing.T) {
	rig.Assert(t, rig.CUDA(t).Headers, "cuda.h", map[string]int{
		"CUDA_SUCCESS": 0, "CUDA_ERROR_STUB_LIBRARY": errorStubLibrary, "CUDA_ERROR_NO_DEVICE": errorNoDevice,
		"CU_JIT_ERROR_LOG_BUFFER": jitErrorLog, "CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES": jitErrorLogSize,
		"sizeof(CUresult)": 4, "sizeof(CUdevice)": 4, "sizeof(CUjit_option)": 4, "sizeof(CUdeviceptr)": 8,
		"sizeof(CUuuid)": 16,
	})
}

func TestEveryKernelAssembles(t *testing.T) {
	toolkit, all := rig.CUDA(t), header
	for i, k := range kinds() {
		_, body, _ := strings.Cut(testkit.Must(PTX(k.dtype, k.op))(t), header)
		all += strings.ReplaceAll(body, ".entry ", fmt.Sprintf(".entry k%d_", i))
	}
	file := filepath.Join(t.TempDir(), "all.ptx")
	if err := os.WriteFile(file, []byte(all), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, gpu := range []string{"sm_70", "sm_90"} {
		cmd := exec.CommandContext(t.Context(), toolkit.Assembler, "--gpu-name", gpu, "-O0", "-o", file+".cubin", file)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("%v: %v\n%s", cmd, err, out)
		}
	}
}

// The kernels are held to the host's on arbitrary bits, so rounding and overflow count too.
// With COLLSIM_TEST_GPU set they run on the system's driver, and otherwise on the stand-in.
func TestKernelsEqualTheHosts(t *testing.T) {
	count := 5_000_000 // more than the largest grid
	if os.Getenv("COLLSIM_TEST_GPU") == "" {
		count = 700
		t.Setenv(LibraryVariable, rig.StandIn(t))
	}
	runtime.LockOSThread()
	d := testkit.Must(Open(0))(t)
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	random := rand.NewChaCha8([32]byte{})
	for i, k := range kinds() {
		size, n := k.dtype.Size(), min(count, 70_000)
		if i == 0 {
			n = count
		}
		n *= size
		a, b := make([]byte, n), make([]byte, n)
		for _, operand := range [][]byte{a, b} {
			_, _ = random.Read(operand)
			for element := range slices.Chunk(operand, size) {
				if random.Uint64()%4 == 0 || kernel.ClassOf(k.dtype) == kernel.Float && kernel.Format(k.dtype, element) == "NaN" {
					clear(element)
				}
			}
		}
		x := testkit.Must(d.Alloc(coll.CUDA, n))(t)
		y := testkit.Must(d.Alloc(coll.CUDA, n))(t)
		pinned := testkit.Must(d.Alloc(coll.Host, n))(t)
		gpu := testkit.Must(d.Kernel(k.dtype, k.op))(t)
		agree := func(what string, got []byte) {
			for at := 0; at < n && !bytes.Equal(got, a); at += size {
				// NaNs, and the two zeros, may differ in their bits.
				g, w := kernel.Format(k.dtype, got[at:][:size]), kernel.Format(k.dtype, a[at:][:size])
				if g != w && (strings.Trim(g, "-0") != "" || strings.Trim(w, "-0") != "") {
					t.Fatalf("%s of %v: element %d is %s, and %s on the host", what, k.dtype, at/size, g, w)
				}
			}
		}
		must(d.Copy(y, transport.OnHost(a)))
		must(d.Copy(x, y))
		must(d.Copy(y, transport.OnHost(b)))
		must(gpu.Reduce(pinned, x, y))
		kernel.Reduce(k.dtype, k.op)(a, a, b)
		agree(k.op.String(), pinned.Host)

		must(d.Copy(x, pinned))
		must(gpu.Divide(x, 7))
		must(d.Copy(transport.OnHost(b), x))
		kernel.Divide(k.dtype, a, 7)
		agree("a seventh", b)
		for _, region := range []transport.Region{x, y, pinned} {
			must(d.Free(region))
		}
	}
	must(d.Close())
}
