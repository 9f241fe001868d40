package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/collsim/collsim/cli/internal/source/target"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/matrix"
	"github.com/collsim/collsim/internal/base/shell"
	"github.com/collsim/collsim/internal/base/textfile"
	"github.com/collsim/collsim/internal/base/units"
)

// A listFile is the file that a flag's numbers came from.
type listFile struct {
	path string
	rows [][]int
}

// listOrFile returns the parser of a flag that takes a LIST or @FILE.
func (f *callFlags) listOrFile(flag string, into *[]int) func(string) error {
	return func(text string) (err error) {
		delete(f.listFiles, flag)
		path, named := strings.CutPrefix(text, "@")
		if !named {
			if *into, err = units.ParseInts(text); err != nil && target.Path(text) != "" && !strings.Contains(text, ",") {
				return fmt.Errorf("%w; for a file write %s", err, shell.Word("@"+text))
			}
			return err
		}
		file, err := textfile.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		rows, err := matrix.Read(file, path)
		if f.listFiles == nil {
			f.listFiles = map[string]listFile{}
		}
		f.listFiles[flag] = listFile{path, rows}
		*into = slices.Concat(rows...)
		return err
	}
}

// checkCountsShape refuses to derive the team from a file whose rows do not look like the collective's counts.
func (f *callFlags) checkCountsShape(kind coll.Collective) error {
	file := f.listFiles["counts"]
	if len(file.rows) < 2 || len(file.rows) == len(f.vcounts) || f.ranks != nil || !kind.HasCounts() {
		return nil
	}
	if kind != coll.Alltoallv {
		return fmt.Errorf("%s has several rows and columns, and %v takes one count for each rank: "+
			"keep one row or column, or confirm with -n %d", file.path, kind, len(f.vcounts))
	}
	for i, row := range file.rows {
		if len(row) != len(file.rows) {
			return fmt.Errorf("%s has %d rows of numbers, and %s in row %d: give alltoallv a square matrix",
				file.path, len(file.rows), units.Plural(len(row), "number"), i+1)
		}
	}
	return nil
}

// byFile names the files in a call's flags instead of their numbers, which may be millions.
func (f *callFlags) byFile(text string) string {
	for flag, file := range f.listFiles {
		numbers := units.Ints(slices.Concat(file.rows...))
		text = strings.ReplaceAll(text+" ", "--"+flag+" "+numbers+" ", "--"+flag+" "+shell.Word("@"+file.path)+" ")
		text = strings.TrimSuffix(text, " ")
	}
	return text
}

// listPaths returns the files that the flags have read.
func (f *callFlags) listPaths() []string {
	var paths []string
	for _, file := range f.listFiles {
		paths = append(paths, file.path)
	}
	slices.Sort(paths)
	return paths
}
