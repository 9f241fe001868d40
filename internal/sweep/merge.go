package sweep

import (
	"errors"
	"fmt"
	"maps"

	"github.com/collsim/collsim/internal/base/textfile"
	"github.com/collsim/collsim/internal/base/units"
)

// Merge returns the units of all shards of one sweep. It names every shard that
// is missing, doubled, unfinished or of another sweep. A file may hold several shards.
func Merge(names []string) (*Results, error) {
	var files []*Results
	var paths []string // what messages call each of them
	for _, name := range names {
		parts, err := readFile(name)
		if err != nil {
			return nil, err
		}
		for i, part := range parts {
			path := name
			if len(parts) > 1 {
				path = fmt.Sprintf("part %d of %s", i+1, name)
			}
			files = append(files, part)
			paths = append(paths, path)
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
			complain("%s is not of the same sweep as %s, but belongs to %s: leave it out", paths[i], paths[at],
				r.Differs(&all.Header))
			continue
		case r.Shard.Count != all.Shard.Count:
			complain("%s holds %s, but %s holds %s: leave one out", paths[i], r.Shard.describe(), paths[at],
				all.Shard.describe())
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
		votes[key]++
		if votes[key] > most {
			at, most = i, votes[key]
		}
	}
	return at
}

func readFile(path string) ([]*Results, error) {
	f, err := textfile.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	parts, _, err := read(textfile.Decode(f), path)
	if err == nil && len(parts) == 0 {
		err = fmt.Errorf("%s holds no results: run its shard again", path)
	}
	return parts, textfile.Explain(path, err)
}
