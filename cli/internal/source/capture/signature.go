package capture

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/remark"
	"github.com/collsim/collsim/internal/base/suggest"
)

// The options that errors ask for.
const (
	FunctionOption   remark.Option = "the function's name"
	CollectiveOption remark.Option = "the collective"
	FlagsOption      remark.Option = "the compiler's flags"
)

// A signature has a letter for each argument of an MPI collective:
//
//	s, d  the send and the receive buffer    n     the count
//	i, j  the rank's own count in them       r     the root
//	I, J  the counts of all their blocks     t, o  the datatype and the operator
//	A, B  the offsets of those blocks        c     the communicator
type signature struct {
	kind    coll.Collective
	letters string
}

var signatures = []signature{
	{coll.Allgather, "sntdntc"}, {coll.Allgatherv, "sitdJBtc"}, {coll.Allreduce, "sdntoc"},
	{coll.Alltoall, "sntdntc"}, {coll.Alltoallv, "sIAtdJBtc"}, {coll.Barrier, "c"}, {coll.Bcast, "dntrc"},
	{coll.Exscan, "sdntoc"}, {coll.Gather, "sntdntrc"}, {coll.Gatherv, "sitdJBtrc"}, {coll.Reduce, "sdntorc"},
	{coll.ReduceScatter, "sdntoc"}, {coll.ReduceScatter, "sdItoc"}, {coll.ReduceScatterv, "sdItoc"},
	{coll.Scan, "sdntoc"}, {coll.Scatter, "sntdntrc"}, {coll.Scatterv, "sIAtdjtrc"},
}

// fits reports whether a function has the arguments of the signature, with counts of any width.
func (s signature) fits(f *function) bool {
	return slices.EqualFunc([]byte(s.letters), f.parameters, func(letter byte, p parameter) bool {
		switch {
		case strings.IndexByte("IJAB", letter) >= 0:
			return p.letter == '*' && p.elementType() != nil && p.target.Size() >= 4
		case strings.IndexByte("sd", letter) >= 0:
			return p.letter == '*'
		case strings.IndexByte("nijr", letter) >= 0:
			return p.letter == 'n'
		}
		return p.letter == letter
	})
}

// isNamedIn reports whether a name mentions the collective.
func (s signature) isNamedIn(name string) bool {
	name = strings.NewReplacer("_", "", "-", "", "exclusive", "ex", "broadcast", "bcast").Replace(strings.ToLower(name))
	word := strings.TrimSuffix(strings.ReplaceAll(s.kind.String(), "_", ""), "v")
	return strings.Contains(name, word) && (s.kind != coll.Scan || !strings.Contains(name, "exscan"))
}

// signaturesOf returns those that a function may have. kind is nil if the user has named none.
func signaturesOf(f *function, kind *coll.Collective) []signature {
	all := slices.DeleteFunc(slices.Clone(signatures), func(s signature) bool {
		if kind != nil {
			return s.kind != *kind || !s.fits(f)
		}
		return !s.fits(f) || s == signature{coll.ReduceScatter, "sdItoc"} // that is a special case of the next
	})
	for _, name := range []string{f.name, filepath.Base(f.file)} {
		all = narrow(all, func(s signature) bool { return s.isNamedIn(name) })
	}
	return all
}

// narrow keeps the items that are preferred, unless none is.
func narrow[T any](all []T, prefer func(T) bool) []T {
	if !slices.ContainsFunc(all, prefer) {
		return all
	}
	return slices.DeleteFunc(all, func(item T) bool { return !prefer(item) })
}

// choose returns the function to record. name and kind are what the user has said of it, if anything.
func (l *library) choose(path, name string, kind *coll.Collective) (*function, signature, error) {
	var all []*function
	var names []string
	for i := range l.functions {
		f := &l.functions[i]
		names = append(names, f.name)
		if f.name == name || name == "" && len(signaturesOf(f, kind)) > 0 {
			all = append(all, f)
		}
	}
	wanted := "an MPI collective, such as " +
		"(const void *sendbuf, void *recvbuf, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm)"
	if kind != nil {
		wanted = "MPI's " + kind.String()
	}
	switch {
	case all == nil && name != "":
		return nil, signature{}, fmt.Errorf("%s: %w", path, suggest.Unknown("function", name, names))
	case all == nil:
		return nil, signature{}, fmt.Errorf("%s has no function with the arguments of %s", path, wanted)
	}
	all = narrow(all, func(f *function) bool { return f.file == path })
	// Many a helper takes only a communicator.
	all = narrow(all, func(f *function) bool {
		return len(f.parameters) > 1 || signature{kind: coll.Barrier}.isNamedIn(f.name)
	})
	all = narrow(all, func(f *function) bool { return !f.isStatic })
	if kind != nil {
		all = narrow(all, func(f *function) bool { return signature{kind: *kind}.isNamedIn(f.name) })
	}
	if len(all) > 1 {
		names = nil
		for _, f := range all {
			names = append(names, f.name)
		}
		slices.Sort(names)
		return nil, signature{}, remark.New("%s has several functions that fit: give %v, one of %s",
			path, FunctionOption, strings.Join(names, ", "))
	}
	f, fitting := all[0], signaturesOf(all[0], kind)
	switch len(fitting) {
	case 0:
		return nil, signature{}, fmt.Errorf("%s in %s does not have the arguments of %s", f.name, path, wanted)
	case 1:
		return f, fitting[0], nil
	}
	names = nil
	for _, s := range fitting {
		names = append(names, s.kind.String())
	}
	return nil, signature{}, remark.New("the name and the arguments of %s in %s fit several collectives: "+
		"give %v, one of %s", f.name, path, CollectiveOption, strings.Join(names, ", "))
}

// The kinds of argument, as in native/main.c.
const (
	numberArgument = iota
	srcArgument
	dstArgument
	intsArgument
	_ // longs
)

// The handles of native/mpi.h.
const (
	inPlaceHandle = 1
	worldHandle   = 1
)

// rootOnly returns the arguments that MPI gives a meaning only on the root.
func (s signature) rootOnly() string {
	switch s.kind {
	case coll.Scatter, coll.Scatterv:
		return "sIA"
	case coll.Gather, coll.Gatherv, coll.Reduce:
		return "dJB"
	default:
		return ""
	}
}

// addArguments adds those of one rank. One that has no meaning there is null, as callers often leave it.
func (r *request) addArguments(s signature, f *function, ranks, rank int, a coll.Args) {
	srcBytes, dstBytes := bufferBytes(a)
	scatters := s.kind == coll.Scatter || s.kind == coll.Scatterv
	r.add(len(s.letters))
	for i, letter := range s.letters {
		switch {
		case rank != a.Root && strings.ContainsRune(s.rootOnly(), letter):
			r.add(numberArgument, 0)
		case letter == 's' && a.InPlace() && scatters:
			r.add(dstArgument, dstBytes)
		case a.InPlace() && (letter == 's' || letter == 'd' && scatters):
			r.add(numberArgument, inPlaceHandle)
		case letter == 's':
			r.add(srcArgument, srcBytes)
		case letter == 'd':
			r.add(dstArgument, dstBytes)
		case strings.ContainsRune("IJAB", letter):
			list, offsets := blocksOf(a, ranks, letter == 'I' || letter == 'A')
			if letter == 'A' || letter == 'B' {
				list = offsets
			}
			r.add(intsArgument+number(f.parameters[i].target.Size() > 4), ranks)
			r.add(list...)
		default:
			r.add(numberArgument, scalar(letter, a))
		}
	}
}

func scalar(letter rune, a coll.Args) int {
	switch letter {
	case 'i':
		return a.Src.Len
	case 'j':
		return a.Dst.Len
	case 'r':
		return a.Root
	case 't':
		return int(a.DType) + 1
	case 'o':
		return int(a.Op) + 1
	case 'c':
		return worldHandle
	}
	return a.Count
}
