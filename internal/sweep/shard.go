package sweep

import (
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/collsim/collsim/internal/base/launcher"
)

const maxShards = 1 << 20

// A Shard is one of Count shares, numbered from 1. The zero value is the whole.
type Shard struct {
	Index int `json:"index"`
	Count int `json:"count"`
}

func (s Shard) String() string { return fmt.Sprintf("%d/%d", s.Index, s.Count) }

func (s Shard) valid() bool { return 1 <= s.Index && s.Index <= s.Count && s.Count <= maxShards }

// Path returns a file name with the shard's number in it, as in sweep.2-of-4.jsonl.
func (s Shard) Path(path string) string {
	ext := filepath.Ext(path)
	return fmt.Sprintf("%s.%d-of-%d%s", strings.TrimSuffix(path, ext), s.Index, s.Count, ext)
}

// ParseShard reads I/N.
func ParseShard(text string) (Shard, error) {
	index, count, _ := strings.Cut(text, "/")
	s := Shard{number(index), number(count)}
	if !s.valid() {
		return Shard{}, fmt.Errorf("%q is not a shard: write I/N with I from 1 to N, such as 1/4, or auto", text)
	}
	return s, nil
}

// number returns -1 for what is not a small natural number.
func number(text string) int {
	n, err := strconv.ParseUint(text, 10, 30)
	if err != nil {
		return -1
	}
	return int(n)
}

// Detect returns the share that mpirun, srun or a Slurm job array gives this
// process. A launcher inside an array divides that task's share further.
func Detect(getenv func(string) string) (Shard, error) {
	task, err := arrayTask(getenv)
	if err != nil {
		return Shard{}, err
	}
	place, err := launcher.Find(getenv, launcher.All...)
	switch {
	case err != nil:
		return Shard{}, fmt.Errorf("the launcher's variables name no share: %w", err)
	case place.Launcher != nil && place.Size == 0:
		return Shard{}, fmt.Errorf("%s does not tell how many processes it has started", place.Launcher.Name)
	case place.Launcher != nil:
		all := Shard{max(task.Index-1, 0)*place.Size + place.Rank + 1, max(task.Count, 1) * place.Size}
		if !all.valid() {
			return Shard{}, fmt.Errorf("%s name no share", place.Variables())
		}
		return all, nil
	}
	if task == (Shard{}) {
		return task, errors.New("found no mpirun, srun or Slurm job array: start it under one")
	}
	return task, nil
}

// Launched reports whether mpirun has started this process as one of several.
func Launched(getenv func(string) string) bool { return number(getenv(launcher.MPIRun.Size)) > 1 }

func arrayTask(getenv func(string) string) (Shard, error) {
	get := func(name string) int { return number(getenv("SLURM_ARRAY_TASK_" + name)) }
	if getenv("SLURM_ARRAY_TASK_ID") == "" {
		return Shard{}, nil
	}
	id := get("ID")
	first := get("MIN")
	step := max(get("STEP"), 1)
	s := Shard{(id-first)/step + 1, get("COUNT")}
	if !s.valid() || first < 0 || id < first || (id-first)%step != 0 || first+(s.Count-1)*step != get("MAX") {
		return Shard{}, errors.New("the SLURM_ARRAY_TASK variables describe no evenly spaced array: " +
			"submit a range such as 1-8")
	}
	return s, nil
}
