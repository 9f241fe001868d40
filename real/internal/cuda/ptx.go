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
	e := element{d, letter + strconv.Itoa(max(32, 8*d.Size()))}
	entry := func(name string, operands []string, compute string) string {
		return strings.NewReplacer("{name}", name, "{register}", e.register, "{word}", e.word(),
			"{size}", strconv.Itoa(d.Size()), "{vector}", e.pass(vectorBytes, operands, compute),
			"{single}", e.pass(d.Size(), operands, compute)).Replace(skeleton)
	}
	return fmt.Sprintf("// %v %v\n", d, op) + header +
		entry("reduce", []string{"%a", "%b"}, e.combine(op)) + entry("divide", []string{"%a"}, e.divide()), nil
}

// vectorBytes is what a thread loads at once, from an address that is a multiple of it.
const vectorBytes = 16

// element writes the code for one type. Types below 32 bits are computed in 32.
type element struct {
	coll.DType
	register string
}

func (e element) float() bool { return e.register[0] == 'f' }

// word is the type of the registers that hold elements as they lie in memory.
func (e element) word() string { return "b" + e.register[1:] }

// pass loads so many bytes of each operand at %offset, computes on each element, and stores the results.
func (e element) pass(bytes int, operands []string, compute string) string {
	wordBytes := max(4, e.Size())
	access, words := "b"+strconv.Itoa(8*bytes), "%a0"
	switch {
	case bytes == vectorBytes && wordBytes == 4:
		access, words = "v4.b32", "{%a0, %a1, %a2, %a3}"
	case bytes == vectorBytes:
		access, words = "v2.b64", "{%a0, %a1}"
	}
	locate := func(base string) string { return "add.u64 %at, " + base + ", %offset; cvta.to.global.u64 %at, %at;" }
	var lines []string
	for _, operand := range operands {
		lines = append(lines, locate(operand), "ld.global."+access+" "+strings.ReplaceAll(words, "%a", operand)+", [%at];")
	}
	for at := 0; at < bytes; at += e.Size() {
		word, field := strconv.Itoa(at/wordBytes), fmt.Sprintf(", %d, %d;", 8*(at%wordBytes), 8*e.Size())
		for i, operand := range operands {
			lines = append(lines, e.unpack([]string{"%x", "%y"}[i], operand+word, field))
		}
		lines = append(lines, compute, e.pack("%a"+word, field))
	}
	return strings.Join(append(lines, locate("%dst"), "st.global."+access+" [%at], "+words+";"), "\n\t")
}

// unpack reads an element from a word, in which field gives its first bit and its width.
func (e element) unpack(into, word, field string) string {
	switch {
	case e.Size() >= 4:
		return "mov." + e.word() + " " + into + ", " + word + ";"
	case e.DType == coll.Float16:
		return "bfe.u32 %bits, " + word + field + " cvt.u16.u32 %half, %bits; cvt.f32.f16 " + into + ", %half;"
	case e.DType == coll.BFloat16:
		return "bfe.u32 %bits, " + word + field + " shl.b32 %bits, %bits, 16; mov.b32 " + into + ", %bits;"
	}
	return "bfe." + e.register + " " + into + ", " + word + field
}

// pack writes %x into its field of a word.
func (e element) pack(word, field string) string {
	insert := func(bits string) string { return "bfi.b32 " + word + ", " + bits + ", " + word + field }
	switch {
	case e.Size() >= 4:
		return "mov." + e.word() + " " + word + ", %x;"
	case e.DType == coll.Float16:
		return "cvt.rn.f16.f32 %half, %x; cvt.u32.u16 %bits, %half; " + insert("%bits")
	case e.DType == coll.BFloat16: // sm_70 cannot convert to it, so round to even by hand
		return "mov.b32 %bits, %x; bfe.u32 %odd, %bits, 16, 1; add.u32 %bits, %bits, %odd; " +
			"add.u32 %bits, %bits, 32767; shr.u32 %bits, %bits, 16; " +
			"setp.nan.f32 %p, %x, %x; selp.b32 %bits, 32767, %bits, %p; " + insert("%bits")
	}
	return insert("%x")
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
