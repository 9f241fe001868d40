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
		"sizeof(CUuuid)": 16, "CU_STREAM_NON_BLOCKING": streamNonBlocking, "CU_EVENT_DISABLE_TIMING": eventDisableTiming,
	})
}

func TestEveryKernelAssembles(t *testing.T) {
	toolkit, all := rig.CUDA(t), header
	for i, k := range kinds() {
		_, body, _ := strings.Cut(testkit.Must(PTX(k.dtype, k.op))(t), header)
		if k.op != coll.Sum { // a type's division is the same for all operators
			body = body[:strings.LastIndex(body, ".visible")]
		}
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

// onGPU reports whether the tests use the system's driver, and not the stand-in.
func onGPU() bool { return os.Getenv("COLLSIM_TEST_GPU") != "" }

// open returns a device, and a function that ends the test at an error.
func open(t testing.TB) (*Device, func(error)) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	runtime.LockOSThread()
	d, err := Open(0)
	must(err)
	return d, must
}

// operand returns arbitrary bits, with some zeros and no NaN.
func operand(random *rand.ChaCha8, d coll.DType, count int) []byte {
	data := make([]byte, count*d.Size())
	_, _ = random.Read(data)
	for element := range slices.Chunk(data, d.Size()) {
		if random.Uint64()%4 == 0 || kernel.ClassOf(d) == kernel.Float && kernel.Format(d, element) == "NaN" {
			clear(element)
		}
	}
	return data
}

// The kernels are held to the host's on arbitrary bits, so rounding and overflow count too.
func TestKernelsEqualTheHosts(t *testing.T) {
	many := 70_000
	if !onGPU() {
		many = 600
		t.Setenv(LibraryVariable, rig.StandIn(t))
	}
	d, must := open(t)
	random := rand.NewChaCha8([32]byte{})
	const margin = 32 // elements that must stay as they are
	var buffers [3]transport.Region
	for i, space := range []coll.Memory{coll.Host, coll.CUDA, coll.CUDA} {
		buffers[i] = testkit.Must(d.Alloc(space, 8*(many+margin)))(t)
	}
	for _, k := range kinds() {
		size, gpu := k.dtype.Size(), testkit.Must(d.Kernel(k.dtype, k.op))(t)
		agree := func(what string, got, want []byte) {
			for at := 0; at < len(want) && !bytes.Equal(got[at:], want[at:]); at += size {
				// NaNs, and the two zeros, may differ in their bits.
				g, w := kernel.Format(k.dtype, got[at:][:size]), kernel.Format(k.dtype, want[at:][:size])
				if g != w && (strings.Trim(g, "-0") != "" || strings.Trim(w, "-0") != "") {
					t.Fatalf("%s of %v: element %d is %s, and %s on the host", what, k.dtype, at/size, g, w)
				}
			}
		}
		// Whole vectors; a head and a tail; less than a vector; each operand out of step with the others.
		for _, c := range []struct{ count, dst, a, b int }{
			{32, 0, 0, 0}, {many, 1, 1, 17}, {1, 1, 1, 1}, {2, 15, 15, 15}, {300, 1, 0, 0}, {40, 0, 1, 0}, {40, 0, 0, 1},
		} {
			var data [3][]byte
			var whole, used [3]transport.Region
			for i, offset := range []int{c.dst, c.a, c.b} {
				data[i] = operand(random, k.dtype, c.count+margin)
				whole[i] = buffers[i].Slice(0, len(data[i]))
				used[i] = whole[i].Slice(offset*size, c.count*size)
				must(d.StartCopy(whole[i], transport.OnHost(data[i])))
			}
			part := func(i, offset int) []byte { return data[i][offset*size:][:c.count*size] }
			must(gpu.Reduce(used[0], used[1], used[2]))
			kernel.Reduce(k.dtype, k.op)(part(0, c.dst), part(1, c.a), part(2, c.b))
			agree(fmt.Sprint(k.op, c), whole[0].Host, data[0])

			must(gpu.Divide(used[1], 7))
			must(d.Copy(whole[0], whole[1]))
			kernel.Divide(k.dtype, part(1, c.a), 7)
			agree(fmt.Sprint("a seventh", c), whole[0].Host, data[1])
		}
	}
	for _, region := range buffers {
		must(d.Free(region))
	}
	must(d.Close())
}

// BenchmarkSum is for scripts/gpu-check, which sets PyTorch's add beside it.
func BenchmarkSum(b *testing.B) {
	for _, k := range kinds() {
		if k.op == coll.Sum {
			b.Run(k.dtype.String(), func(b *testing.B) { sum(b, k.dtype, 128<<20, false) })
		}
	}
}

// BenchmarkOrder shows what it costs to wait for each of many short kernels.
func BenchmarkOrder(b *testing.B) {
	b.Run("stream", func(b *testing.B) { sum(b, coll.Float32, 4096, false) })
	b.Run("waiting", func(b *testing.B) { sum(b, coll.Float32, 4096, true) })
}

func sum(b *testing.B, dtype coll.DType, n int, waits bool) {
	if !onGPU() {
		b.Skip("it needs a GPU, and COLLSIM_TEST_GPU=1")
	}
	d, must := open(b)
	all, err := d.Alloc(coll.CUDA, 3*n)
	must(err)
	gpu, err := d.Kernel(dtype, coll.Sum)
	must(err)
	add := func() { must(gpu.Reduce(all.Slice(0, n), all.Slice(n, n), all.Slice(2*n, n))) }
	add()
	must(d.Wait())
	b.ResetTimer()
	for range b.N {
		add()
		if waits {
			must(d.Wait())
		}
	}
	must(d.Wait())
	b.StopTimer()
	must(d.Free(all))
	must(d.Close())
}
