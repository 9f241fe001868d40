package coll

import (
	"slices"
	"strings"

	"github.com/collsim/collsim/internal/base/suggest"
)

// A DType is an element type, by UCC's name.
type DType uint8

// The element types. The zero value is the default.
const (
	Float32 DType = iota
	Float64
	Float16
	BFloat16
	Float128
	Int8
	Int16
	Int32
	Int64
	Int128
	Uint8
	Uint16
	Uint32
	Uint64
	Uint128
	Complex32
	Complex64
	Complex128
)

var (
	dtypeNames = []string{
		"float32", "float64", "float16", "bfloat16", "float128",
		"int8", "int16", "int32", "int64", "int128", "uint8", "uint16", "uint32", "uint64", "uint128",
		"float32_complex", "float64_complex", "float128_complex",
	}
	dtypeSizes = [...]int{4, 8, 2, 2, 16, 1, 2, 4, 8, 16, 1, 2, 4, 8, 16, 8, 16, 32}
)

// Size returns the bytes of one element.
func (d DType) Size() int { return dtypeSizes[d] }

func (d DType) String() string { return dtypeNames[d] }

// DTypeNames returns the names that ParseDType takes.
func DTypeNames() []string { return slices.Clone(dtypeNames) }

// ParseDType returns the element type with the given name.
func ParseDType(name string) (DType, error) { return parseName[DType]("dtype", name, dtypeNames) }

// An Operator is a reduction operator, by UCC's name. All but Avg are the same
// to a schedule; Avg is a sum that must also be divided, see [Comm.Divide].
type Operator uint8

// The operators. The zero value is the default.
const (
	Sum Operator = iota
	Prod
	Max
	Min
	LAnd
	LOr
	LXor
	BAnd
	BOr
	BXor
	MaxLoc
	MinLoc
	Avg
)

var operatorNames = []string{"sum", "prod", "max", "min", "land", "lor", "lxor", "band", "bor", "bxor", "maxloc",
	"minloc", "avg"}

func (o Operator) String() string { return operatorNames[o] }

// OperatorNames returns the names that ParseOperator takes.
func OperatorNames() []string { return slices.Clone(operatorNames) }

// ParseOperator returns the operator with the given name.
func ParseOperator(name string) (Operator, error) {
	return parseName[Operator]("operator", name, operatorNames)
}

// A Memory is the space in which a buffer lies.
type Memory uint8

// The memory spaces. The zero value is the default.
const (
	Host Memory = iota
	CUDA
)

var memoryNames = []string{"host", "cuda"}

func (m Memory) String() string { return memoryNames[m] }

// ParseMemory returns the memory space with the given name.
func ParseMemory(name string) (Memory, error) {
	return parseName[Memory]("memory space", name, memoryNames)
}

func parseName[T ~uint8](kind, name string, names []string) (T, error) {
	i := slices.Index(names, strings.ToLower(name))
	if i < 0 {
		return 0, suggest.Unknown(kind, name, names)
	}
	return T(i), nil
}
