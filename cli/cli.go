package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/collsim/collsim/cli/internal/source/script"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/suggest"
	"github.com/collsim/collsim/internal/base/textfile"
	"github.com/collsim/collsim/internal/gallery"
	"github.com/collsim/collsim/real"
	"github.com/collsim/collsim/sim"
)

// The exit statuses.
const (
	exitOK    = 0
	exitFault = 1 // a fault was found, or a run failed
	exitUsage = 2 // bad usage, bad input, or a call that the algorithm does not support
)

// errFaults ends a command that has already reported the faults it found.
var errFaults = errors.New("faults were found")

// grace is how long an interrupted command has to end by itself.
const grace = time.Second

// Main runs the process's command line, and returns its exit status. After an
// interrupt it returns even if the command is blocked, so the caller must exit.
func Main(registry *coll.Registry) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second interrupt ends the process at once
	// A closed pipe is then an error like any other, and does not kill a command that has to clean up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	a, status := &app{args: os.Args[1:], stdout: os.Stdout, stderr: os.Stderr}, make(chan int, 1)
	go func() { status <- a.execute(ctx, registry) }()
	overdue := make(chan struct{})
	context.AfterFunc(ctx, func() {
		if time.Sleep(grace); !a.cleansUp.Load() {
			close(overdue)
		}
	})
	select {
	case s := <-status:
		return s
	case <-overdue:
		textfile.Abandon()
		fmt.Fprintln(os.Stderr, "collsim: interrupted")
		return exitFault
	}
}

// Run is like Main with the arguments and the streams given.
func Run(ctx context.Context, registry *coll.Registry, args []string, stdout, stderr io.Writer) int {
	return (&app{args: args, stdout: stdout, stderr: stderr}).execute(ctx, registry)
}

// execute runs the command line, and reports how it ended.
func (a *app) execute(ctx context.Context, registry *coll.Registry) int {
	err := a.registry.Add(append(registry.All(), gallery.All()...)...)
	if err == nil {
		err = a.runWatched(ctx)
	}
	return a.report(ctx, err)
}

// runWatched runs the command, but does not wait for it once a script is caught in a step that cannot be stopped.
func (a *app) runWatched(ctx context.Context) error {
	root := a.command()
	root.SetArgs(append([]string{}, a.args...))
	watching, stopWatching := context.WithCancel(context.WithoutCancel(ctx))
	defer stopWatching()
	ended := make(chan error, 2)
	go func() { ended <- root.ExecuteContext(ctx) }()
	go func() {
		err := script.Watch(watching, &a.registry, func() bool { return !a.timesRanks.Load() })
		if crash, ok := errors.AsType[*coll.PanicError](err); ok && crash.Rank < 0 {
			err = fmt.Errorf("%s: %v", crash.Site, crash.Value) // bad input, as any script that does not load
		}
		ended <- err
	}()
	return <-ended
}

// report prints the error that a command ended with, and returns the exit status.
func (a *app) report(ctx context.Context, err error) int {
	stderr := a.stderr
	_, stuck := errors.AsType[*sim.FaultError](err)
	_, crashed := errors.AsType[*coll.PanicError](err)
	_, flawed := errors.AsType[*coll.Flaw](err)
	_, failed := errors.AsType[*real.FaultError](err)
	switch {
	case err == nil:
		return exitOK
	case errors.Is(err, errFaults):
		return exitFault
	case ctx.Err() != nil:
		fmt.Fprintln(stderr, "collsim: interrupted")
		return exitFault
	case errors.Is(err, syscall.EPIPE):
		fmt.Fprintln(stderr, "collsim: the output is cut short, since its reader closed the pipe; -o FILE saves all of it")
		return exitFault
	case flawed:
		fmt.Fprintln(stderr, "collsim:", strings.ReplaceAll(err.Error(), "\n", "\n  "))
		return exitFault
	case failed:
		fmt.Fprintln(stderr, "collsim:", err)
		return exitFault
	case stuck || crashed:
		fmt.Fprintf(stderr, "collsim: %v\nRun collsim verify on the same call for the steps and source lines.\n", err)
		return exitFault
	}
	fmt.Fprintln(stderr, "collsim:", err)
	return exitUsage
}

// app holds what all commands share.
type app struct {
	registry       coll.Registry
	args           []string
	stdout, stderr io.Writer
	json, csv      bool
	output         string
	threads        int
	seed           int64
	// cleansUp is set for a command that may have processes and shared memory to release.
	cleansUp atomic.Bool
	// timesRanks is set for a command that has its own timeout for a rank, and reports it in its result.
	timesRanks atomic.Bool
}

func (a *app) command() *cobra.Command {
	root := &cobra.Command{
		Use:   "collsim",
		Short: "Simulate and verify collective algorithms",
		Long: `collsim proves collective algorithms right for any team size, root and count,
and predicts their time on a network model.

A TARGET is a collective and an algorithm, such as "allreduce ring", or a file:
a script (.star), a schedule (.json), GOAL (.goal) or MSCCL XML (.xml).`,
		Example: `  collsim list allreduce
  collsim compare allreduce -n 512 --sizes 8:64M --plot allreduce.png
  collsim verify allreduce ring -n 1:64
  collsim verify allreduce broken_remainder`,
		SilenceUsage: true, SilenceErrors: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			a.cleansUp.Store(cmd.Flags().Lookup("transport") != nil)
			a.timesRanks.Store(cmd.Name() == "verify")
			return a.prepare()
		},
	}
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetFlagErrorFunc(flagError)
	flags := root.PersistentFlags()
	flags.BoolVar(&a.json, "json", false, "print one JSON document")
	flags.BoolVar(&a.csv, "csv", false, "print CSV, where the result is a table")
	flags.StringVarP(&a.output, "output", "o", "", "write the result to a `FILE`")
	flags.IntVar(&a.threads, "threads", 0, "use at most `N` cores (default all); results do not depend on it")
	flags.Int64Var(&a.seed, "seed", 1, "the `N` that random cases and data are drawn from; only if given does it replace a machine's seed")
	for _, cmd := range []*cobra.Command{
		a.listCommand(), a.simCommand(), a.compareCommand(), a.costCommand(), a.scheduleCommand(), a.verifyCommand(), a.explainCommand(), a.tuneCommand(),
		a.reportCommand(), a.mergeCommand(), a.fitCommand(), a.runCommand(), a.calibrateCommand(), a.validateCommand(), a.newCommand(), a.versionCommand(),
	} {
		root.AddCommand(keepFilesApart(cmd))
	}
	refuseUnknownTopics(root)
	return root
}

func (a *app) prepare() error {
	switch {
	case a.json && a.csv:
		return errors.New("--json and --csv exclude each other: give one")
	case a.threads < 0:
		return fmt.Errorf("--threads is %d: give 1 or more", a.threads)
	case a.threads > 0:
		runtime.GOMAXPROCS(min(a.threads, runtime.NumCPU()))
	}
	if a.output == "-" {
		a.output = ""
	}
	if a.output != "" {
		return textfile.CheckWritable(a.output)
	}
	return nil
}

// refuseUnknownTopics has help and completion fail on a word that they do not know; cobra lets them succeed.
func refuseUnknownTopics(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Args = func(_ *cobra.Command, args []string) error {
				_, _, err := root.Find(args)
				return err
			}
		case "completion":
			cmd.Args = cobra.ArbitraryArgs
			cmd.RunE = func(cmd *cobra.Command, args []string) error {
				if len(args) == 0 {
					return cmd.Help()
				}
				return suggest.Unknown("shell", args[0], []string{"bash", "fish", "powershell", "zsh"})
			}
		}
	}
}

// flagError adds a suggestion to a misspelt flag, and a remedy to the errors of strconv.
func flagError(cmd *cobra.Command, err error) error {
	if number, ok := errors.AsType[*strconv.NumError](err); ok {
		remedy := "give a whole number below 2^63"
		if number.Func == "ParseBool" {
			remedy = "give true or false"
		}
		err = errors.New(strings.Replace(err.Error(), number.Error(), remedy, 1))
	}
	if name, ok := strings.CutPrefix(err.Error(), "unknown flag: --"); ok {
		var names []string
		cmd.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, f.Name) })
		if near := suggest.Nearest(name, names); near != "" {
			return fmt.Errorf("%w: did you mean --%s?", err, near)
		}
	}
	return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
}
