package emit_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/cli/internal/source/capture"
	"github.com/collsim/collsim/cli/internal/study/emit"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
)

func TestReadingBackFindsADamagedFile(t *testing.T) {
	testkit.NeedProgram(t, "cc", "install gcc")
	ring := testkit.Must(algos.Registry().Find(coll.Allreduce, "ompi_ring"))(t)
	plan := testkit.Must(emit.Infer(t.Context(), &emit.Source{
		Name: ring.Name, Call: coll.Call{Collective: coll.Allreduce, Ranks: 3, DType: coll.Float32, Op: coll.Sum},
		Bind: func(call coll.Call) (*coll.Program, error) { return coll.Bind(ring, call, nil) },
	}))(t)
	for _, c := range []struct{ damage, from, to string }{
		{"none", "END,", "END,"},
		{"a sum is lost", "    REDUCE(", "    COPY("},
		{"remainders are lost", "table->extras + row * table->columns", "table->extras"},
		{"the library does it all", "if (c->comm == MPI_COMM_NULL)", "if (c->comm != MPI_COMM_NULL)"},
	} {
		compile := func(text string, kind coll.Collective) (*coll.Algorithm, func(), error) {
			path := filepath.Join(t.TempDir(), "emitted.c")
			if err := os.WriteFile(path, []byte(strings.Replace(text, c.from, c.to, 1)), 0o600); err != nil {
				t.Fatal(err)
			}
			options := capture.Options{Function: "collsim_allreduce", Collective: &kind}
			source := testkit.Must(capture.Compile(t.Context(), path, options))(t)
			return source.Algorithm, source.Close, nil
		}
		_, err := emit.C(t.Context(), "A ring", []coll.Collective{coll.Allreduce}, []*emit.Plan{plan}, compile)
		if found := err != nil && strings.Contains(err.Error(), "departs from ompi_ring"); found != (c.damage != "none") ||
			!found && err != nil {
			t.Errorf("damage: %s; error: %v", c.damage, err)
		}
	}
}
