//go:build unix

package cli_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/collsim/collsim/algos"
	"github.com/collsim/collsim/cli"
	"github.com/collsim/collsim/internal/testkit"
)

func TestInterruptEndsABlockedCommand(t *testing.T) {
	const variable = "COLLSIM_TEST_PIPE"
	if pipe := os.Getenv(variable); pipe != "" {
		os.Args = []string{"collsim", "verify", pipe}
		os.Exit(cli.Main(algos.Registry()))
	}
	pipe := filepath.Join(t.TempDir(), "silent.goal")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var said strings.Builder
	child := exec.CommandContext(ctx, testkit.Must(os.Executable())(t), "-test.run=^"+t.Name()+"$")
	child.Env, child.Stderr = append(os.Environ(), variable+"="+pipe), &said
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	writer := testkit.Must(os.OpenFile(pipe, os.O_WRONLY, 0))(t) // returns once the child reads
	defer writer.Close()
	if err := child.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	if err := child.Wait(); child.ProcessState.ExitCode() != 1 || !strings.Contains(said.String(), "interrupted") {
		t.Errorf("ends with %v and says %q", err, &said)
	}
}

func TestClosedPipeExitsWithOne(t *testing.T) {
	const variable = "COLLSIM_TEST_CLOSED_PIPE"
	if os.Getenv(variable) != "" {
		os.Args = []string{"collsim", "list"}
		os.Exit(cli.Main(algos.Registry()))
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	reader.Close()
	var said strings.Builder
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), variable+"=1")
	child.Stdout = writer
	child.Stderr = &said
	if err := child.Run(); child.ProcessState.ExitCode() != 1 || !strings.Contains(said.String(), "closed the pipe") {
		t.Errorf("it ends with %v and says %q", err, &said)
	}
}
