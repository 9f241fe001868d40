//go:build (amd64 || arm64) && !nopurego

package dl

import (
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/collsim/collsim/internal/testkit"
)

// library has functions whose results depend on each argument and on its position.
const library = `
#include <stdint.h>
typedef uintptr_t word;
word none(void) { return ~(word)7; }
word six(word a, word b, word c, word d, word e, word f) { return a + 3*b + 5*c + 7*d + 9*e + 11*f; }
word eleven(word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k) {
	return six(a, b, c, d, e, f) + 13*g + 15*h + 17*i + 19*j + 21*k;
}
word misalignment(void) { return (word)__builtin_frame_address(0) % 16; }
const char *greet(word *block) { block[1] = block[0] + 1; ((int32_t *)block)[4] *= -1; return "hello"; }
`

func build(t *testing.T) string {
	t.Helper()
	testkit.NeedProgram(t, "gcc", "install Debian's gcc")
	file := filepath.Join(t.TempDir(), "libtest.so")
	gcc := exec.CommandContext(t.Context(), "gcc", "-shared", "-fPIC", "-x", "c", "-o", file, "-")
	gcc.Stdin = strings.NewReader(library)
	if out, err := gcc.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return file
}

func TestCallsAgreeWithThePortableOnes(t *testing.T) {
	var none, six, eleven, misalignment Func
	functions := map[string]*Func{"none": &none, "six": &six, "eleven": &eleven, "misalignment": &misalignment}
	if err := Load(build(t), functions); err != nil {
		t.Fatal(err)
	}
	random := rand.New(rand.NewPCG(1, 2))
	var c Caller
	check := func(f *Func, want uintptr, args ...uintptr) {
		if got, portable := c.Call(f, args...), c.callPortably(len(args)); got != want || portable != want {
			t.Errorf("%s%v gives %#x, and portably %#x; want %#x", f.Name, args, got, portable, want)
		}
	}
	for range 100 {
		var args []uintptr
		var sum uintptr
		for i := range uintptr(11) {
			args = append(args, uintptr(random.Uint64()))
			sum += (2*i + 1) * args[i]
			if len(args) == 6 {
				check(&six, sum, args...)
			}
		}
		check(&eleven, sum, args...)
	}
	check(&none, ^uintptr(7))
	check(&misalignment, 0)
}

func TestBlocksAndStrings(t *testing.T) {
	var greet Func
	if err := Load(build(t), map[string]*Func{"greet": &greet}); err != nil {
		t.Fatal(err)
	}
	b := NewBlock()
	b.Set(0, 1<<40)
	b.Set32(16, 5)
	text := String(new(Caller).Call(&greet, b.At(0)))
	if text != "hello" || b.Get(8) != 1<<40+1 || b.Get32(16) != -5 || String(0) != "" {
		t.Errorf("got %q and %v", text, b.Bytes()[:20])
	}
}

func TestLoadNamesWhatIsMissing(t *testing.T) {
	for file, want := range map[string]string{"libabsent.so": "libabsent.so", build(t): "has no function absent"} {
		if err := Load(file, map[string]*Func{"absent": {}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
