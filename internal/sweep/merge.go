package sweep

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"

	"github.com/collsim/collsim/internal/base/units"
)

// Merge returns the units of all shards of one sweep. It names every shard that
// is missing, doubled, unfinished or of another sweep.
func Merge(paths []string) (*Results, error) {
	files := make([]*Results, len(paths))
	for i, path := range paths {
		var err error
		if files[i], err = readFile(path); err != nil {
			return nil, err
		}
	}
	at := commonest(files)
	all, count := files[at], max(1, files[at].Shard.Count)
	var problems []error
	complain := func(format string, args ...any) { problems = append(problems, fmt.Errorf(format, args...)) }
	seen := map[int]string{}
	for i, r := range files {
		index := max(1, r.Shard.Index)
		switch {
		case r.Differs(&all.Header) != "":
			complain("%s is not of the same sweep as %s, but belongs to %s: leave it out", paths[i], paths[at], r.Differs(&all.Header))
			continue
		case r.Shard.Count != all.Shard.Count:
			complain("%s holds %s, but %s holds %s: leave one out", paths[i], r.Shard.describe(), paths[at], all.Shard.describe())
			continue
		case seen[index] != "":
			complain("%s is given twice, as %s and %s: leave one out", r.Shard.describe(), seen[index], paths[i])
		case !r.done:
			complain("%s in %s is unfinished: run its command again, and it resumes", r.Shard.describe(), paths[i])
		}
		seen[index] = paths[i]
		maps.Copy(all.units, r.units)
		if r.Build != all.Build {
			all.Build = "several"
		}
	}
	var missing []int
	for index := 1; index <= count; index++ {
		if seen[index] == "" {
			missing = append(missing, index)
		}
	}
	if len(missing) == 1 {
		complain("shard %d/%d is missing: run it, and add its results file", missing[0], count)
	} else if missing != nil {
		complain("shards %s of %d are missing: run them, and add their results files", units.Runs(missing, 20), count)
	}
	return all, errors.Join(problems...)
}

// commonest returns a file of the sweep that most belong to, so that the odd one gets the blame.
func commonest(files []*Results) (at int) {
	votes, most := map[string]int{}, 0
	for i, r := range files {
		key := fmt.Sprint(r.Command, r.Machine, r.Inputs, r.Shard.Count)
		if votes[key]++; votes[key] > most {
			at, most = i, votes[key]
		}
	}
	return at
}

func readFile(path string) (*Results, error) {
	f, err := os.Open(path)
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("cannot read %s: %w; check the path", path, cause.Err)
	}
	defer f.Close()
	r, whole, err := read(f, path)
	if err == nil && whole == 0 {
		err = fmt.Errorf("%s holds no results: run its shard again", path)
	}
	return r, err
}
