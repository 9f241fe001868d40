// Package schedule reads and writes collsim's own schedule file, which docs/formats.md describes.
package schedule

import (
	"errors"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/collsim/collsim/coll"
)

const (
	formatName = "collsim-schedule"
	// A file is written as version 1 unless it needs a field of version 2.
	newestVersion = 2
	// noCollective marks a schedule that only moves bytes.
	noCollective = "none"
)

// fileHeader is the top of a schedule file, less its programs.
type fileHeader struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
	fileCall
	// With holds further calls that run at once. Call i owns the buffers srcI and dstI.
	With           []fileCall `json:"with,omitempty"`
	RanksPerNode   int        `json:"ppn,omitzero"`
	LongerReceives bool       `json:"longer_receives,omitzero"`

	Schema  ignored `json:"'$schema',omitzero"`
	Name    ignored `json:"name,omitzero"`
	Comment ignored `json:"comment,omitzero"`
}

// ignored is a value for people and their tools.
type ignored struct{}

func (*ignored) UnmarshalJSONFrom(d *jsontext.Decoder) error { return d.SkipValue() }

type fileCall struct {
	Collective  collectiveName `json:"collective"`
	Ranks       *int           `json:"ranks"`
	Count       *int           `json:"count"`
	Counts      []int          `json:"counts,omitempty"`
	Displs      []int          `json:"displs,omitempty"`
	DType       *dtypeName     `json:"dtype"`
	Op          operatorName   `json:"op"`
	Root        int            `json:"root"`
	InPlace     bool           `json:"inplace"`
	MPILayout   bool           `json:"mpi_layout,omitzero"`
	Memory      memoryName     `json:"mem,omitzero"`
	MemoryRanks []int          `json:"mem_ranks,omitzero"`
	Vector      *fileVector    `json:"vector,omitzero"`
	ActiveSet   *fileSet       `json:"active_set,omitzero"`
	Nodes       []int          `json:"nodes,omitempty"`
	Hardware    hardwareText   `json:"hardware,omitzero"`
}

type fileVector struct {
	Block  int `json:"block"`
	Stride int `json:"stride"`
}

type fileSet struct {
	Start  int `json:"start"`
	Stride int `json:"stride"`
	Size   int `json:"size"`
}

// fileScratch is a scratch buffer beyond the first.
type fileScratch struct {
	Length int        `json:"length"`
	Memory memoryName `json:"mem"`
}

// These are written by their names. A wrong name is thus found on its line.
type (
	collectiveName string
	dtypeName      coll.DType
	operatorName   coll.Operator
	memoryName     coll.Memory
	hardwareText   coll.Hardware
	protocolName   coll.Protocol
)

func (n *collectiveName) UnmarshalText(text []byte) error {
	*n = collectiveName(text)
	if *n == noCollective {
		return nil
	}
	return optional(text, coll.ParseCollective, new(coll.Collective))
}

func (n *dtypeName) UnmarshalText(text []byte) error {
	return optional(text, coll.ParseDType, (*coll.DType)(n))
}

func (n *operatorName) UnmarshalText(text []byte) error {
	return optional(text, coll.ParseOperator, (*coll.Operator)(n))
}

func (n *memoryName) UnmarshalText(text []byte) error {
	return optional(text, coll.ParseMemory, (*coll.Memory)(n))
}

func (n *protocolName) UnmarshalText(text []byte) error {
	return optional(text, coll.ParseProtocol, (*coll.Protocol)(n))
}

func (n *protocolName) MarshalText() ([]byte, error) { return []byte(coll.Protocol(*n).String()), nil }
func (n *dtypeName) MarshalText() ([]byte, error)    { return []byte(coll.DType(*n).String()), nil }
func (n *operatorName) MarshalText() ([]byte, error) { return []byte(coll.Operator(*n).String()), nil }
func (n *memoryName) MarshalText() ([]byte, error)   { return []byte(coll.Memory(*n).String()), nil }

func (h *hardwareText) UnmarshalText(text []byte) error {
	return optional(text, coll.ParseHardware, (*coll.Hardware)(h))
}

func (h *hardwareText) MarshalText() ([]byte, error) { return []byte(coll.Hardware(*h).String()), nil }

// optional parses a name that may be empty for its default.
func optional[T any](name []byte, parse func(string) (T, error), into *T) (err error) {
	if len(name) > 0 {
		*into, err = parse(string(name))
	}
	return err
}

func encodeCall(c *coll.Call) fileCall {
	f := fileCall{
		Collective: collectiveName(c.Collective.String()), Ranks: &c.Ranks,
		Count: &c.Count, Counts: c.Counts, Displs: c.Displs, DType: new(dtypeName(c.DType)), Op: operatorName(c.Op),
		Root: c.Root, InPlace: c.InPlace, MPILayout: c.MPILayout, Memory: memoryName(c.Memory), Nodes: c.Nodes,
		Hardware: hardwareText(c.Hardware),
	}
	if c.Memory != coll.Host {
		f.MemoryRanks = c.MemoryRanks
	}
	if c.Vector != (coll.Vector{}) {
		f.Vector = (*fileVector)(&c.Vector)
	}
	if c.Set != (coll.ActiveSet{}) {
		f.ActiveSet = (*fileSet)(&c.Set)
	}
	return f
}

func (f *fileCall) decode() (coll.Call, error) {
	if f.Collective == "" {
		return coll.Call{}, errors.New(`"collective" is missing: add it`)
	}
	kind, err := coll.ParseCollective(string(f.Collective))
	if err != nil {
		return coll.Call{}, err
	}
	if f.Count == nil && f.Counts == nil && kind.HasData() {
		return coll.Call{}, errors.New(`"count" is missing: give the number of elements`)
	}
	return coll.Call{
		Collective: kind, Ranks: valueOf(f.Ranks), Count: valueOf(f.Count), Counts: f.Counts, Displs: f.Displs,
		DType: coll.DType(valueOf(f.DType)), Op: coll.Operator(f.Op),
		Root: f.Root, InPlace: f.InPlace, MPILayout: f.MPILayout,
		Memory: coll.Memory(f.Memory), MemoryRanks: f.MemoryRanks,
		Vector: coll.Vector(valueOf(f.Vector)), Set: coll.ActiveSet(valueOf(f.ActiveSet)), Nodes: f.Nodes,
		Hardware: coll.Hardware(f.Hardware),
	}, nil
}

// needingCollective returns the fields that are given, and mean nothing without a collective.
func (f *fileCall) needingCollective() []string {
	var fields []string
	for name, given := range map[string]bool{
		"count": valueOf(f.Count) != 0, "counts": f.Counts != nil, "displs": f.Displs != nil,
		"op": coll.Operator(f.Op) != coll.Sum, "root": f.Root != 0, "inplace": f.InPlace, "mpi_layout": f.MPILayout,
		"vector": f.Vector != nil, "active_set": f.ActiveSet != nil, "nodes": f.Nodes != nil,
		"hardware": f.Hardware != hardwareText{},
	} {
		if given {
			fields = append(fields, name)
		}
	}
	slices.Sort(fields)
	return fields
}

func valueOf[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}
