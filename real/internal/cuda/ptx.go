package cuda

import (
	_ "embed"
	"fmt"
	"strconv"
	"strings"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/real/internal/kernel"
)

//go:embed kernel.ptx
var skeleton string

// header declares a version that every driver since CUDA 11 compiles.
const header = ".version 7.0\n.target sm_70\n.address_size 64\n"

// Supports returns why a GPU cannot reduce a type with an operator.
func Supports(d coll.DType, op coll.Operator) error {
	if err := kernel.Supports(d, op); err != nil {
		return err
	}
	if d.Size() > 8 {
		return fmt.Errorf("%v cannot be reduced on a GPU: give a narrower Call.DType, or Call.Memory Host", d)
	}
	return nil
}

// PTX returns the module with the kernels "reduce" and "divide".
func PTX(d coll.DType, op coll.Operator) (string, error) {
	if err := Supports(d, op); err != nil {
		return "", err
	}
	letter := string("suf"[kernel.ClassOf(d)])
	e := element{d, letter + strconv.Itoa(8*d.Size()), letter + strconv.Itoa(max(32, 8*d.Size()))}
	entry := func(name, compute string) string {
		return strings.NewReplacer("{name}", name, "{register}", e.register, "{size}", strconv.Itoa(d.Size()),
			"{load}", e.load("%x"), "{compute}", compute, "{store}", e.store()).Replace(skeleton)
	}
	return fmt.Sprintf("// %v %v\n", d, op) + header +
		entry("reduce", "add.u64 %at, %b, %offset; "+e.load("%y")+" "+e.combine(op)) + entry("divide", e.divide()), nil
}

// element writes the code for one type. Types below 32 bits are computed in 32.
type element struct {
	coll.DType
	memory, register string
}

func (e element) float() bool { return e.register[0] == 'f' }

// load reads the element at %at.
func (e element) load(into string) string {
	switch e.DType {
	case coll.Float16:
		return "ld.b16 %half, [%at]; cvt.f32.f16 " + into + ", %half;"
	case coll.BFloat16:
		return "ld.u16 %bits, [%at]; shl.b32 %bits, %bits, 16; mov.b32 " + into + ", %bits;"
	default:
		return "ld." + e.memory + " " + into + ", [%at];"
	}
}

// store writes %x to %at.
func (e element) store() string {
	switch e.DType {
	case coll.Float16:
		return "cvt.rn.f16.f32 %half, %x; st.b16 [%at], %half;"
	case coll.BFloat16: // sm_70 cannot convert to it, so round to even by hand
		return "mov.b32 %bits, %x; shr.u32 %odd, %bits, 16; and.b32 %odd, %odd, 1; add.u32 %bits, %bits, %odd; " +
			"add.u32 %bits, %bits, 32767; shr.u32 %bits, %bits, 16; " +
			"setp.nan.f32 %p, %x, %x; selp.b32 %bits, 32767, %bits, %p; st.u16 [%at], %bits;"
	default:
		return "st." + e.memory + " [%at], %x;"
	}
}

// combine sets %x to %x ⊕ %y.
func (e element) combine(op coll.Operator) string {
	instruction, typed := op.String(), "."+e.register
	switch op {
	case coll.Sum, coll.Avg:
		instruction = "add"
	case coll.Prod:
		instruction = "mul.lo"
		if e.float() {
			instruction = "mul"
		}
	case coll.BAnd, coll.BOr, coll.BXor:
		instruction, typed = instruction[1:], ".b"+e.register[1:]
	case coll.LAnd, coll.LOr, coll.LXor:
		return "setp.ne" + typed + " %p, %x, 0; setp.ne" + typed + " %q, %y, 0; " + instruction[1:] +
			".pred %p, %p, %q; selp" + typed + " %x, 1, 0, %p;"
	default:
	}
	return instruction + typed + " %x, %x, %y;"
}

// divide divides %x by %b.
func (e element) divide() string {
	long := e.register[:1] + "64"
	switch {
	case e.float():
		return "cvt.rn." + e.register + ".u64 %y, %b; div.rn." + e.register + " %x, %x, %y;"
	case e.register == long:
		return "div." + long + " %x, %x, %b;"
	}
	return "cvt." + long + "." + e.register + " %long, %x; div." + long + " %long, %long, %b; cvt." + e.register + "." +
		long + " %x, %long;"
}
