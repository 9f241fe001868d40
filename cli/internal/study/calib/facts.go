package calib

import (
	"github.com/collsim/collsim/cli/internal/source/benchlog"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/remark"
	"github.com/collsim/collsim/internal/base/suggest"
	"github.com/collsim/collsim/model"
)

// Facts say what logs do not state, and which of their rows to use. Zero values were not given.
type Facts struct {
	// Tables are the numbers, from 1, of those to use.
	Tables []int
	// Tiers has one distance for all tables in use, or one for each of them, or one for each file.
	Tiers []model.Distance
	// Benchmark is "latency", "bandwidth" or a collective, for tables that name none.
	Benchmark string
	// Ranks is the team of the tables that state none, and chooses among those that do.
	Ranks []int
	// RanksPerNode makes teams of the tables that count only nodes.
	RanksPerNode int
	// Sizes has the least and the greatest size to use, at its ends.
	Sizes []int
	// Whole says whether a size is that of all blocks together, whatever the tool usually prints.
	Whole  *bool
	Memory *coll.Memory
	// Algorithms are ALGO, or LABEL=ALGO for the rows, benchmark or file with that name.
	Algorithms []string
	// Resolve finds an ALGO. Named does so for the text in a table, which must not make collsim run a file.
	Resolve, Named func(kind coll.Collective, text string) (*Target, error)
}

// The fields of Facts and Options, and what a caller offers beside them, as errors and notes call them.
const (
	TablesOption       remark.Option = "the choice of tables"
	TiersOption        remark.Option = "the list of tiers"
	BenchmarkOption    remark.Option = "the benchmark option"
	RanksOption        remark.Option = "the ranks option"
	SizesOption        remark.Option = "the range of sizes"
	WholeOption        remark.Option = "the meaning of a size"
	AlgorithmsOption   remark.Option = "the algorithm option"
	BaseOption         remark.Option = "a base machine"
	RanksPerNodeOption remark.Option = "the ranks per node"
	SocketsOption      remark.Option = "the number of sockets"
	LevelsOption       remark.Option = "the list of levels"
	OverheadOption     remark.Option = "the overhead option"
	EagerLimitOption   remark.Option = "the eager limit"
	// TableList shows the tables that were read, and Catalogue the algorithms of a collective.
	TableList remark.Option = "the list of tables"
	Catalogue remark.Option = "the catalogue of"
)

// CheckBenchmark reports whether a name can be that of Facts.Benchmark.
func CheckBenchmark(name string) error {
	if _, ok := benchlog.CollectiveOf(name); ok || name == "latency" || name == "bandwidth" {
		return nil
	}
	return suggest.Unknown("benchmark", name, append([]string{"latency", "bandwidth"}, coll.CollectiveNames()...))
}
