package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/collsim/collsim/cli/internal/source/target"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/shell"
	"github.com/collsim/collsim/internal/base/textfile"
	"github.com/collsim/collsim/internal/sweep"
)

// This file warns of flags that are accepted, but do not do what the user will expect.

// warnf prints a warning of one line, unless it has been printed already.
func (a *app) warnf(format string, args ...any) {
	text := textfile.Printable(fmt.Sprintf(format, args...))
	if _, again := a.warnings.LoadOrStore(text, true); !again {
		fmt.Fprintln(a.stderr, "collsim: warning:", text)
	}
}

// A givenFlag is one occurrence of a flag on the command line.
type givenFlag struct {
	*pflag.Flag
	text string
}

// givenFlags returns the flags among arguments that have been parsed without an error, in order.
func givenFlags(defined *pflag.FlagSet, args []string) []givenFlag {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.AddFlagSet(defined)
	var given []givenFlag
	_ = flags.ParseAll(args, func(flag *pflag.Flag, text string) error {
		given = append(given, givenFlag{flag, text})
		return nil
	})
	return given
}

// warnOfValues warns of a flag that a later one replaces, and of a fraction that looks like a percentage.
// It knows repeatable flags, what-ifs and fractions by their help.
func (a *app) warnOfValues(given []givenFlag) {
	last := map[string]givenFlag{}
	for _, flag := range given {
		v, err := strconv.ParseFloat(flag.text, 64)
		if err == nil && v > 1 && strings.Contains(flag.Usage, "`FRACTION`") {
			a.warnf("--%s %s means %g%%: did you mean %s%%?", flag.Name, flag.text, 100*v, flag.text)
		}
		_, isList := flag.Value.(pflag.SliceValue)
		ofModel := flag.Name == "model" || strings.HasPrefix(flag.Usage, "what if") // these warn by themselves
		if isList || ofModel || strings.Contains(flag.Usage, "repeatable") {
			continue
		}
		name := flag.Name
		if name == "sizes" {
			name = "size"
		}
		if before, again := last[name]; again && before.text != flag.text {
			a.warnf("--%s %s is ignored, since --%s %s follows it",
				before.Name, shell.Word(before.text), flag.Name, shell.Word(flag.text))
		}
		last[name] = flag
	}
}

// warnOfRepeats warns of each KEY=VALUE that a later one replaces.
func (a *app) warnOfRepeats(items []string) {
	last := map[string]string{}
	for _, item := range items {
		key, _, _ := strings.Cut(item, "=")
		if before, again := last[key]; again && before != item {
			a.warnf("%s is ignored, since %s follows it", shell.Word(before), shell.Word(item))
		}
		last[key] = item
	}
}

// warnOfCommonFlags is for the flags of all commands, where one has no use for them.
func (a *app) warnOfCommonFlags(cmd *cobra.Command) {
	var unused []string
	switch {
	case cmd.Name() == "help":
		unused = []string{"json", "csv", "output", "seed"}
	case cmd.Parent() != nil && cmd.Parent().Name() == "completion":
		unused = []string{"json", "csv", "seed"}
	case slices.Contains([]string{"list", "new", "version", "fit"}, cmd.Name()):
		unused = []string{"seed"}
	}
	for _, name := range unused {
		if cmd.Flags().Changed(name) {
			a.warnf("--%s has no effect on %s", name, cmd.CommandPath())
		}
	}
}

// usage is what a command has applied its call flags to.
type usage struct {
	kinds      []coll.Collective
	algorithms []*coll.Algorithm
	// applied has the names of -p that reached an algorithm, false while every variant has its own value.
	applied map[string]bool
}

func (u *usage) addKind(kind coll.Collective) {
	if !slices.Contains(u.kinds, kind) {
		u.kinds = append(u.kinds, kind)
	}
}

// addVariant notes an algorithm, and which items of -p reach it.
func (u *usage) addVariant(v *target.Variant, params []string) {
	u.addKind(v.Collective)
	u.algorithms = append(u.algorithms, v.Algorithm)
	if u.applied == nil {
		u.applied = map[string]bool{}
	}
	for _, item := range params {
		name, _, _ := strings.Cut(item, "=")
		if _, has := v.Settings[name]; has {
			_, replaced := v.OwnSettings[name]
			u.applied[name] = u.applied[name] || !replaced
		}
	}
}

// needs lists the call flags that only some collectives have a use for.
var needs = []struct {
	flags []string
	has   func(coll.Collective) bool
	lack  string
}{
	{[]string{"count", "size", "sizes", "dtype", "mem", "mem-ranks", "vector"}, coll.Collective.HasData, "moves no data"},
	{[]string{"op"}, coll.Collective.Reduces, "reduces nothing"},
	{[]string{"root"}, coll.Collective.Rooted, "has no root"},
	{[]string{"inplace"}, coll.Collective.HasInPlace, "has no separate input and output"},
	{[]string{"layout"}, func(c coll.Collective) bool { return c.Reduces() && c.HasBlocks() }, "is no reduce-scatter"},
}

// warnOfCall warns of the call flags that none of the command's calls had a use for.
func (a *app) warnOfCall(f *callFlags, except ...string) {
	a.warnOfRepeats(f.params)
	for _, item := range f.params {
		name, _, _ := strings.Cut(item, "=")
		if applied, known := f.usage.applied[name]; known && !applied {
			a.warnf("-p %s has no effect, since each variant has a value of its own", shell.Word(item))
		}
	}
	seesHardware := func(alg *coll.Algorithm) bool { return alg.UsesHardware }
	if slices.Contains(f.given, "hardware") && !slices.ContainsFunc(f.usage.algorithms, seesHardware) &&
		!slices.Contains(except, "hardware") {
		a.warnf("--hardware has no effect, since only NCCL's algorithms look at it: a --machine sets the costs")
	}
	for _, need := range needs {
		if f.usage.kinds == nil || slices.ContainsFunc(f.usage.kinds, need.has) {
			continue
		}
		for _, flag := range need.flags {
			if slices.Contains(f.given, flag) && !slices.Contains(except, flag) {
				a.warnf("--%s has no effect, since %v %s", flag, f.usage.kinds[0], need.lack)
			}
		}
	}
}

// warnAfter has a command that chooses programs warn of its idle flags, once it knows what they applied to.
func (s *selection) warnAfter(cmd *cobra.Command) {
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		err := run(cmd, args)
		if err != nil && !errors.Is(err, errFaults) && !errors.Is(err, sweep.ErrShardSaved) {
			return err
		}
		var shared []string
		if s.with != nil {
			shared = []string{"dtype", "mem", "mem-ranks", "vector", "hardware"}
		}
		s.warnOfCall(&s.callFlags, shared...)
		changed := cmd.Flags().Changed
		if changed("along") && s.rows == 0 {
			s.warnf("--along has no effect without --grid")
		}
		if changed("layout") && !valueOr(s.inPlace, cmd.Name() == "verify") {
			s.warnf("--layout has no effect without --inplace")
		}
		runs := cmd.Name() == "run" || cmd.Name() == "validate" || changed("measure")
		if changed("seed") && !runs && cmd.Name() != "verify" && (cmd.Flag("model") == nil || !s.modelIsRandom()) {
			s.warnf("--seed has no effect, since nothing here is random")
		}
		calibrates := cmd.Name() == "validate" && !changed("model") && !changed("machine")
		predicts := cmd.Flag("model") != nil && !calibrates
		if predicts {
			s.warnOfMemory()
			s.warnOfKernel()
		}
		if predicts && s.model.machine == nil || cmd.Name() == "cost" {
			s.warnOfPlacement(cmd)
		}
		return err
	}
}

func (s *selection) modelIsRandom() bool {
	m := s.model.machine
	return m != nil && (m.WhatIf.Skew > 0 || m.WhatIf.Noise > 0 || m.Topology.Hashed)
}

// warnOfMemory warns of device buffers and gaps that the model cannot price.
func (s *selection) warnOfMemory() {
	m := s.model.machine
	onDevice := slices.Contains(s.given, "mem") && *s.memory != coll.Host
	hasData := s.usage.kinds == nil || slices.ContainsFunc(s.usage.kinds, coll.Collective.HasData)
	if onDevice && hasData && (m == nil || m.GPU == nil) {
		s.warnf("--mem %v is timed as host memory, since the model has no GPUs: give a --machine that has", *s.memory)
	}
	isOwn := func(alg *coll.Algorithm) bool { return alg.File != "" }
	onHost := valueOr(s.memory, coll.Host) == coll.Host
	if slices.Contains(s.given, "vector") && hasData && onHost && !slices.ContainsFunc(s.usage.algorithms, isOwn) {
		s.warnf("--vector does not change the time, since gaps cost only where device buffers are staged")
	}
}

// warnOfPlacement is for a command whose times do not depend on nodes, unless an algorithm looks at them.
func (s *selection) warnOfPlacement(cmd *cobra.Command) {
	mayLook := func(alg *coll.Algorithm) bool { return alg.UsesPlacement || alg.File != "" }
	if s.usage.algorithms == nil || s.with != nil || slices.ContainsFunc(s.usage.algorithms, mayLook) {
		return
	}
	for _, flag := range []string{"ppn", "placement", "machine"} {
		if cmd.Flags().Changed(flag) {
			s.warnf("--%s has no effect, since the network here is uniform, and no algorithm looks at the nodes", flag)
		}
	}
}

// warnOfOwnCall warns of the flags that a stored schedule does not follow, though its rivals do.
func (s *selection) warnOfOwnCall(path string, own, asked *coll.Call) {
	differs := map[string]bool{
		"dtype": own.DType != asked.DType, "op": own.Op != asked.Op, "root": own.Root != asked.Root,
		"inplace": own.InPlace != asked.InPlace, "mem": own.Memory != asked.Memory, "vector": own.Vector != asked.Vector,
		"counts": !slices.Equal(own.Counts, asked.Counts), "mem-ranks": !slices.Equal(own.MemoryRanks, asked.MemoryRanks),
	}
	for _, flag := range s.given {
		if differs[flag] {
			s.warnf("--%s has no effect on %s, which holds its own call", flag, path)
		}
	}
}
