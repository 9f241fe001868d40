package cli_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/model"
)

var updateSurface = flag.Bool("update", false, "add what is new to testdata/api.txt")

const module = "github.com/collsim/collsim/"

// TestPublicSurface holds all that users' programs can depend on to testdata/api.txt.
func TestPublicSurface(t *testing.T) {
	path := filepath.Join(testkit.Root(), "testdata", "api.txt")
	promised := strings.FieldsFunc(string(testkit.Must(os.ReadFile(path))(t)), func(r rune) bool {
		return r == '\n' || r == '\r'
	})
	present := slices.Concat(goSurface(t), flagSurface(t), nameSurface(), jsonSurface(t))
	for _, line := range promised {
		if !slices.Contains(present, line) {
			t.Errorf("a release has promised this, and it is gone: %s", line)
		}
	}
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(promised, present))))
	if *updateSurface {
		if err := os.WriteFile(path, []byte(strings.Join(all, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if added := slices.DeleteFunc(all, func(line string) bool {
		return slices.Contains(promised, line)
	}); len(added) > 0 {
		t.Errorf("if these are to stay for good, run this test with -update:\n%s", strings.Join(added, "\n"))
	}
}

// goSurface lists the exported names with their types, from the compiler's own export data.
func goSurface(t *testing.T) (lines []string) {
	list := exec.CommandContext(t.Context(), "go", "list", "-pgo=off", "-export", "-deps", "-f",
		"{{.ImportPath}} {{.Name}} {{.Export}}", module+"...")
	exports, public := map[string]string{}, []string{}
	for line := range strings.Lines(string(testkit.Must(list.Output())(t))) {
		f := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 3)
		exports[f[0]] = f[2]
		if strings.HasPrefix(f[0], module) && !strings.Contains(f[0], "/internal") && f[1] != "main" && f[2] != "" {
			public = append(public, f[0])
		}
	}
	loader := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(exports[path])
	})
	for _, path := range public {
		scope := testkit.Must(loader.Import(path))(t).Scope()
		for _, name := range slices.DeleteFunc(scope.Names(), func(name string) bool { return !token.IsExported(name) }) {
			lines = append(lines, describeObject("go "+strings.TrimPrefix(path, module)+"."+name, scope.Lookup(name))...)
		}
	}
	return lines
}

func describeObject(name string, o types.Object) []string {
	if _, isType := o.(*types.TypeName); !isType {
		return []string{name + " " + describeType(o.Type())}
	}
	lines := []string{name + " " + describeType(o.Type().Underlying())}
	if s, ok := o.Type().Underlying().(*types.Struct); ok {
		lines[0] = name + " struct"
		for f := range s.Fields() {
			if f.Exported() {
				lines = append(lines, name+"."+f.Name()+" "+describeType(f.Type()))
			}
		}
	}
	for m := range types.NewMethodSet(types.NewPointer(o.Type())).Methods() {
		if m.Obj().Exported() {
			lines = append(lines, name+"."+m.Obj().Name()+" "+describeType(m.Type()))
		}
	}
	return lines
}

// describeType leaves out the names of a function's parameters, which may change.
func describeType(t types.Type) string {
	s, ok := t.(*types.Signature)
	if !ok {
		return types.TypeString(t, (*types.Package).Name)
	}
	list := func(vars *types.Tuple) string {
		var all []string
		for v := range vars.Variables() {
			all = append(all, describeType(v.Type()))
		}
		return strings.Join(all, ", ")
	}
	if s.Variadic() {
		return fmt.Sprintf("func(%s...) (%s)", list(s.Params()), list(s.Results()))
	}
	return fmt.Sprintf("func(%s) (%s)", list(s.Params()), list(s.Results()))
}

var helpFlag = regexp.MustCompile(`(?m)^ {2,6}(?:(-\w), )?(--[\w-]+)`)

func flagSurface(t *testing.T) (lines []string) {
	for line := range strings.Lines(output(t, "__complete", "")) {
		if name, _, ok := strings.Cut(line, "\t"); ok {
			for _, m := range helpFlag.FindAllStringSubmatch(output(t, name+" --help"), -1) {
				lines = append(lines, "flag "+name+" "+m[2])
				if m[1] != "" {
					lines = append(lines, "flag "+name+" "+m[1])
				}
			}
		}
	}
	return lines
}

func nameSurface() (lines []string) {
	for _, alg := range algos.Registry().All() {
		for _, name := range append([]string{alg.Name}, alg.Aliases...) {
			lines = append(lines, fmt.Sprint("algorithm ", alg.Collective, " ", name))
		}
		for _, p := range alg.Params {
			lines = append(lines, fmt.Sprint("algorithm ", alg, " ", p.Name))
		}
	}
	for _, name := range model.PresetNames() {
		lines = append(lines, "machine "+name)
	}
	return lines
}

// jsonSurface runs commands that between them print every field.
func jsonSurface(t *testing.T) (lines []string) {
	var walk func(path string, v any)
	walk = func(path string, v any) {
		switch v := v.(type) {
		case map[string]any:
			for key, item := range v {
				lines = append(lines, path+"."+key)
				if key != "params" || isList(item) { // otherwise its keys are the algorithm's
					walk(path+"."+key, item)
				}
			}
		case []any:
			for _, item := range v {
				walk(path+"[]", item)
			}
		}
	}
	t.Chdir(filepath.Join(testkit.Root(), "testdata", "v1"))
	for _, line := range jsonCommands {
		var document any
		_, out, errs := command(t, line+" --json")
		if err := json.Unmarshal([]byte(out), &document); err != nil {
			t.Fatalf("%s: %v\n%s", line, err, errs)
		}
		walk("json "+strings.Fields(line)[0]+" ", document)
	}
	return lines
}

func isList(v any) bool {
	_, ok := v.([]any)
	return ok
}

var jsonCommands = []string{
	"version",
	"list",
	"sim allreduce ucc_default --per-rank",
	"compare allgather ucc_default neighbor -n 3 --sizes 8,1M --machine h100 --mem cuda",
	"sim bcast dbt --machine laptop -n 4 --set uncertainty.error=1.5",
	"compare bcast dbt knomial --machine laptop -n 4 --size 8 --set uncertainty.error=9",
	"cost allgather ucc_default neighbor -n 3",
	"verify allreduce broken_remainder -n 2:3",
	"verify allreduce ompi_ring -n 2:3",
	"explain allreduce ucc_default --vs ring --machine ethernet -n 32 --path",
	"explain allreduce ucc_default --machine ethernet -n 32 --path",
	"fit ../../cli/internal/source/benchlog/testdata/osu.txt --parse-only",
	"fit ../../cli/internal/source/benchlog/testdata/sheet.csv",
	"tune allreduce -n 7,8 --sizes 8:1M",
	"run allreduce ring -n 2 --count 4 --repeats 1",
	"validate allreduce ring knomial --sizes 8,16 --runs 2 --budget 1ms --machine laptop",
}
