package cli_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/cli"
)

// process returns a command that runs collsim with a line of arguments in a process of its own.
func process(t *testing.T, line string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	child := exec.CommandContext(ctx, os.Args[0], "-test.run=^TestAsProcess$")
	child.Env = append(os.Environ(), "COLLSIM_TEST_ARGUMENTS="+line)
	return child
}

func TestAsProcess(t *testing.T) {
	line := os.Getenv("COLLSIM_TEST_ARGUMENTS")
	if line == "" {
		t.Skip("other tests start this one as their collsim")
	}
	os.Args = strings.Fields("collsim " + line)
	os.Exit(cli.Main(algos.Registry()))
}

// saved returns the path of a new file with the given text.
func saved(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestOneLongStepOfAScriptIsStopped(t *testing.T) {
	const nested = "def nested():\n  x = (1,)\n  for i in range(60):\n    x = (x, x)\n  return x\n"
	for name, c := range map[string]struct {
		source string
		status int
	}{
		"running": {"algorithm('barrier', lambda c, a: {nested(): 1})", 1},
		"loading": {"X = nested()\nalgorithm('barrier', lambda c, a: None)", 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			child := process(t, "sim -n 2 "+saved(t, "slow.star", nested+c.source))
			said, _ := child.CombinedOutput()
			if child.ProcessState.ExitCode() != c.status || !strings.Contains(string(said), "slow.star: one step") {
				t.Errorf("it ends with %v and says %q", child.ProcessState, said)
			}
		})
	}
}

func TestScriptsMayNestAsDocumented(t *testing.T) {
	brackets := strings.Repeat("(", 70) + "1" + strings.Repeat(")", 70)
	output(t, "sim -n 1", saved(t, "deep.star", "def run(c, a):\n  x = "+brackets+"\nalgorithm('barrier', run)"))
}
