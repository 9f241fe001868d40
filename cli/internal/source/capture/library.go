package capture

import (
	"cmp"
	"debug/dwarf"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strings"

	"github.com/collsim/collsim/coll"
)

// A library is what the debugging information tells of the user's compiled code.
type library struct {
	imports   []string
	functions []function
	rows      []row // by address
	// statics has the address and the size of each variable in turn.
	statics []int
}

// A row says that the code from an address on belongs to a line, or to none.
type row struct {
	address int
	line    string
}

type function struct {
	name, file string
	address    int
	isStatic   bool
	hasStatus  bool
	parameters []parameter
}

// A parameter has one of the letters of signatures.
type parameter struct {
	letter byte
	// target is what a pointer points to.
	target dwarf.Type
}

// readLibrary reads a shared object. Its lines name the main file by the given path.
func readLibrary(object, mainFile string) (*library, error) {
	file, err := elf.Open(object)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // it is only read
	l := &library{}
	symbols, err := file.DynamicSymbols()
	if err != nil {
		return nil, err
	}
	for _, s := range symbols {
		if s.Section == elf.SHN_UNDEF {
			l.imports = append(l.imports, s.Name)
		}
	}
	symbols, _ = file.Symbols() // a stripped file has none
	for _, s := range symbols {
		if elf.ST_TYPE(s.Info) == elf.STT_OBJECT && s.Size > 0 && int(s.Section) < len(file.Sections) &&
			file.Sections[s.Section].Flags&elf.SHF_WRITE != 0 {
			l.statics = append(l.statics, int(s.Value), int(s.Size))
		}
	}
	data, err := file.DWARF()
	if err != nil {
		return l, nil //nolint:nilerr // an empty file has none, and so no function
	}
	if err := l.readEntries(data, namer(mainFile)); err != nil {
		return nil, err
	}
	slices.SortStableFunc(l.rows, func(a, b row) int {
		return cmp.Or(cmp.Compare(a.address, b.address), cmp.Compare(min(1, len(a.line)), min(1, len(b.line))))
	})
	return l, nil
}

// namer returns a function that shortens the paths of sources.
func namer(mainFile string) func(string) string {
	whole, _ := filepath.Abs(mainFile)
	here, _ := os.Getwd() // without it, paths stay as they are
	return func(path string) string {
		if same, _ := filepath.Abs(path); same == whole {
			return mainFile
		}
		return strings.TrimPrefix(path, here+"/")
	}
}

func (l *library) readEntries(data *dwarf.Data, name func(string) string) error {
	entries, unit := data.Reader(), ""
	for {
		entry, err := entries.Next()
		if entry == nil || err != nil {
			return err
		}
		if entry.Tag == dwarf.TagCompileUnit {
			unit, _ = entry.Val(dwarf.AttrName).(string)
			if err := l.readLines(data, entry, name); err != nil {
				return err
			}
			continue
		}
		if address, ok := entry.Val(dwarf.AttrLowpc).(uint64); ok && entry.Tag == dwarf.TagSubprogram && entry.Children {
			f := function{file: name(unit), address: int(address), isStatic: entry.Val(dwarf.AttrExternal) == nil}
			f.name, _ = entry.Val(dwarf.AttrName).(string)
			f.hasStatus = entry.Val(dwarf.AttrType) != nil
			f.parameters = readParameters(data, entries)
			l.functions = append(l.functions, f)
		} else {
			entries.SkipChildren()
		}
	}
}

func (l *library) readLines(data *dwarf.Data, unit *dwarf.Entry, name func(string) string) error {
	lines, err := data.LineReader(unit)
	if lines == nil {
		return err
	}
	names := map[*dwarf.LineFile]string{}
	for {
		var e dwarf.LineEntry
		if err := lines.Next(&e); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		switch {
		case e.EndSequence:
			l.rows = append(l.rows, row{address: int(e.Address)})
		case e.File != nil && e.Line > 0:
			if names[e.File] == "" {
				names[e.File] = name(e.File.Name)
			}
			l.rows = append(l.rows, row{int(e.Address), fmt.Sprintf("%s:%d", names[e.File], e.Line)})
		}
	}
}

// readParameters reads all children of a function's entry.
func readParameters(data *dwarf.Data, entries *dwarf.Reader) (all []parameter) {
	for {
		entry, err := entries.Next()
		if err != nil || entry == nil || entry.Tag == 0 {
			return all
		}
		entries.SkipChildren()
		if offset, ok := entry.Val(dwarf.AttrType).(dwarf.Offset); ok && entry.Tag == dwarf.TagFormalParameter {
			t, _ := data.Type(offset) // a type that cannot be read fits no signature
			all = append(all, parameterOf(t))
		}
	}
}

var handleLetters = map[string]byte{"MPI_Datatype": 't', "MPI_Op": 'o', "MPI_Comm": 'c'}

func parameterOf(t dwarf.Type) parameter {
	switch t := t.(type) {
	case *dwarf.QualType:
		return parameterOf(t.Type)
	case *dwarf.TypedefType:
		if letter, ok := handleLetters[t.Name]; ok {
			return parameter{letter: letter}
		}
		return parameterOf(t.Type)
	case *dwarf.PtrType:
		return parameter{letter: '*', target: plain(t.Type)}
	case *dwarf.IntType, *dwarf.UintType:
		return parameter{letter: 'n'}
	}
	return parameter{letter: '?'}
}

// plain returns a type without its qualifiers and other names.
func plain(t dwarf.Type) dwarf.Type {
	switch t := t.(type) {
	case *dwarf.QualType:
		return plain(t.Type)
	case *dwarf.TypedefType:
		return plain(t.Type)
	}
	return t
}

// elementType returns the type of a buffer's elements, or nil if the parameter leaves it open.
func (p parameter) elementType() *coll.DType {
	var family string
	switch p.target.(type) {
	case *dwarf.FloatType:
		family = "float"
	case *dwarf.IntType:
		family = "int"
	case *dwarf.UintType:
		family = "uint"
	default:
		return nil
	}
	dtype, err := coll.ParseDType(fmt.Sprint(family, 8*p.target.Size()))
	if err != nil {
		return nil
	}
	return &dtype
}

func (l *library) lineAt(address int) string {
	i := sort.Search(len(l.rows), func(i int) bool { return l.rows[i].address > address })
	if i == 0 {
		return ""
	}
	return l.rows[i-1].line
}

// lines puts a position into words, as package site does.
func (l *library) lines(at position) string {
	inner, outer := l.lineAt(at[0]), l.lineAt(at[1])
	if inner == "" || outer == "" || inner == outer {
		return cmp.Or(inner, outer)
	}
	return inner + ", from " + outer
}

func (l *library) uses(names ...string) bool {
	return slices.ContainsFunc(l.imports, func(name string) bool {
		return slices.Contains(names, name) || slices.Contains(names, strings.TrimPrefix(name, "P"))
	})
}
