package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/collsim/collsim/cli/internal/source/capture"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/remark"
	"github.com/collsim/collsim/internal/base/shell"
)

var captureNames = remark.Names{
	capture.FunctionOption: "--function", capture.CollectiveOption: "--collective", capture.FlagsOption: "--cflags",
}

// takeCompiledCode gives a command the flags for C files, and has it end the processes that run them.
func (s *selection) takeCompiledCode(cmd *cobra.Command) {
	o, flags := capture.Options{}, cmd.Flags()
	flags.StringVar(&o.Function, "function", "", "the `NAME` of the function in a C file, if several fit")
	flags.Func("collective", "the collective `COLL` that a C function computes, if its name does not say",
		pointerTo(&o.Collective, coll.ParseCollective))
	completeWith(cmd, "collective", coll.CollectiveNames(), 0)
	flags.Func("cflags", "compile a C file with these `FLAGS`, such as include paths and further sources; repeatable",
		func(text string) error {
			words, err := shell.Split(text)
			o.Flags = append(o.Flags, words...)
			return err
		})
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		loader := s.load()
		loader.Context, loader.C = cmd.Context(), o
		defer loader.Close()
		err := run(cmd, args)
		if wish, ok := errors.AsType[remark.Remark](err); ok && err.Error() == wish.Error() {
			if text := captureNames.Text(wish); text != wish.Error() {
				return errors.New(text)
			}
		}
		if err != nil && !errors.Is(err, errFaults) {
			return err
		}
		for _, name := range []string{"function", "collective", "cflags"} {
			if flags.Changed(name) && !loader.Compiled {
				s.warnf("--%s has no effect, since no target is a C file", name)
			}
		}
		if !s.verifies {
			s.warnOfRecordings()
		}
		return err
	}
}

// warnOfRecordings says where a result rests on a recording that real runs may depart from.
func (s *selection) warnOfRecordings() {
	for _, line := range s.load().Doubts() {
		s.warnf("%s", line)
	}
}

// withCompilerFlags completes a command line that names a C file.
func (s *selection) withCompilerFlags(line string) string {
	if loader := s.load(); loader.Compiled && len(loader.C.Flags) > 0 {
		return line + " --cflags " + shell.Word(shell.Join(loader.C.Flags...))
	}
	return line
}
