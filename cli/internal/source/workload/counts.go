package workload

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/matrix"
	"github.com/collsim/collsim/internal/base/textfile"
	"github.com/collsim/collsim/internal/base/units"
)

// Beside returns the path of a file that the workload names.
func (w *Workload) Beside(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(filepath.Dir(w.Path), name)
}

// readCounts returns the counts of a v-collective in a group.
func readCounts(path string, kind coll.Collective, members int) ([]int, error) {
	file, err := textfile.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	rows, err := matrix.Read(file, path)
	if err != nil {
		return nil, err
	}
	counts := slices.Concat(rows...)
	flat := len(rows) == 1 || len(rows) == len(counts)
	square := !slices.ContainsFunc(rows, func(row []int) bool { return len(row) != members })
	has := fmt.Sprintf("%s has %s in %s", path, units.Plural(len(counts), "number"), units.Plural(len(rows), "row"))
	switch {
	case kind == coll.Alltoallv && (len(counts) != members*members || !flat && !square):
		return nil, fmt.Errorf("%s, and a group has %d ranks: give a row of %[2]d counts for each sender", has, members)
	case kind != coll.Alltoallv && (len(counts) != members || !flat):
		return nil, fmt.Errorf("%s, and a group has %d ranks: give one row or column with a count for each", has, members)
	}
	return counts, nil
}
