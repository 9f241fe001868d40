package cli

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/collsim/collsim/cli/internal/source/target"
	"github.com/collsim/collsim/internal/base/textfile"
	"github.com/collsim/collsim/internal/base/units"
	"github.com/collsim/collsim/model"
)

// modelFlag is the flags that say what a call runs on. Model is set by resolve.
type modelFlag struct {
	model.Model
	// machine is the model if that is no uniform network.
	machine   *model.Machine
	name      string
	overrides []string
	// fileWhatIfs are the what-ifs of the machine's own file, written as overrides.
	fileWhatIfs []string
}

// defineMachine adds the flags that any command takes, for the placement if for nothing else.
func (m *modelFlag) defineMachine(cmd *cobra.Command) {
	cmd.Flags().StringVar(&m.name, "machine", "",
		"a preset's `NAME` ("+strings.Join(model.PresetNames(), ", ")+") or a machine file")
	must(cmd.RegisterFlagCompletionFunc("machine",
		cobra.FixedCompletions(model.PresetNames(), cobra.ShellCompDirectiveDefault)))
	m.defineOverride(cmd, "set", "",
		"change a value of the machine, `KEY=VALUE`, such as tiers.network.L=1.2us; repeatable")
}

func (m *modelFlag) defineOverride(cmd *cobra.Command, flag, prefix, usage string) {
	cmd.Flags().Func(flag, usage, func(s string) error {
		m.overrides = append(m.overrides, prefix+s)
		return nil
	})
}

// define adds the further flags of a command that predicts time.
func (m *modelFlag) define(cmd *cobra.Command) {
	cmd.Flags().Func("model",
		"a uniform network, `KIND:K=V,...`: hockney:alpha=1us,beta=1ns,gamma=0.5ns, or loggp: or loggopsim: with\n"+
			"L, o, g, G, O and S; a bare time is ns (default loggp for "+model.DefaultName+")", func(s string) (err error) {
			if m.Model != nil {
				warnOfSetting(cmd, "only the last --model counts: write all parameters in one, with commas")
			}
			m.Model, err = model.Parse(s)
			return err
		})
	completeWith(cmd, "model", []string{"hockney:", "loggp:", "loggopsim:"}, cobra.ShellCompDirectiveNoSpace)
	m.defineOverride(cmd, "slow-link", "what_if.slow_links.",
		"what if a link is slower, `NAME=FACTOR`, such as node3=4, node3/nic2=4,\n"+
			"node0/nvlink5=2 or leaf0/up1=2; repeatable")
	m.defineOverride(cmd, "slow-rank", "what_if.slow_ranks.", "what if a rank's CPU is slower, `RANK=FACTOR`; repeatable")
	m.defineOverride(cmd, "skew", "what_if.skew=", "what if ranks arrive at random within this `TIME`, such as 20us")
	m.defineOverride(cmd, "noise", "what_if.noise=",
		"what if each use of a CPU is longer by a random `FRACTION`, such as 5%")
}

// loadMachine returns a preset, or reads a machine file and lists its settings that have no effect.
func loadMachine(name string) (*model.Machine, []model.Unused, error) {
	if _, err := os.Stat(name); slices.Contains(model.PresetNames(), name) || err != nil && target.Path(name) == "" {
		m, err := model.Preset(name)
		return m, nil, err
	}
	f, err := textfile.Open(name)
	if err != nil {
		return nil, nil, err
	}
	defer f.Close()
	text := bufio.NewReaderSize(textfile.Decode(f), 64<<10)
	head, _ := text.Peek(text.Size()) // reading the file meets any error again
	if err := foreignMachine(name, head); err != nil {
		return nil, nil, err
	}
	return model.InspectMachine(text, name)
}

// resolve sets the model once all flags are known. A machine takes on the call's placement flags.
func (m *modelFlag) resolve(cmd *cobra.Command, call *callFlags) (err error) {
	if m.Model != nil && cmd.Flags().Changed("machine") {
		return errors.New("--model and --machine exclude each other: give one, and change a machine with --set")
	}
	if m.Model == nil {
		m.Model = model.Default()
	}
	var unusedInFile []model.Unused
	switch uniform, extends := m.Model.(model.LogGP); {
	case cmd.Flags().Changed("machine"):
		if m.machine, unusedInFile, err = loadMachine(m.name); err != nil {
			return err
		}
		call.machine = m.machine
		m.fileWhatIfs = m.machine.WhatIf.Overrides()
	case m.overrides == nil:
		return nil
	case extends:
		m.machine = uniform.Machine()
	default:
		return errors.New("--set and the what-ifs need a machine or the loggp model: leave out --model, or use loggp")
	}
	given, hadGPU := m.overrides, m.machine.GPU != nil
	if seed := cmd.Flag("seed"); seed.Changed {
		m.overrides = append(m.overrides, "what_if.seed="+seed.Value.String())
	}
	if call.ppn != nil {
		m.overrides = append(m.overrides, fmt.Sprint("ranks_per_node=", *call.ppn))
	}
	if call.placed != "" {
		m.overrides = append(m.overrides, "placement="+call.placed)
	}
	if m.machine, err = m.machine.With(m.overrides...); err != nil {
		return fmt.Errorf("cannot change the machine: %w", err)
	}
	if m.machine.GPU != nil && !hadGPU && cmd.Flags().Lookup("model") != nil && call.memory == nil && !hasSchedule(cmd) {
		return errors.New("the machine has no GPUs, so --set gpu would have no effect: " +
			"use a machine such as h100, with --mem cuda")
	}
	m.Model = m.machine
	if call.machine != nil || m.machine.RanksPerNode > 0 || m.machine.Map != nil {
		call.machine = m.machine
	}
	cmd.PostRun = func(*cobra.Command, []string) { m.warnOfJob(cmd, call, given) } // only then is the team known
	return m.checkSettings(cmd, call, given, unusedInFile)
}

// changes returns the what-ifs of the machine's file and then every override, each as KEY=VALUE.
// Of two with one key, the later holds. The result is never nil.
func (m *modelFlag) changes() []string {
	return append(append([]string{}, m.fileWhatIfs...), m.overrides...)
}

// describe names the model for people.
func (m *modelFlag) describe() string {
	switch {
	case m.Model == model.Model(model.Default()):
		return fmt.Sprintf("%s (%v)", model.DefaultName, m.Model)
	case m.machine == nil:
		return m.String()
	}
	text := m.machine.Name
	if m.machine.Description != "" {
		text += ", " + strings.Join(strings.Fields(m.machine.Description), " ")
	}
	if changes := m.changes(); len(changes) > 0 {
		text += "; with " + strings.Join(changes, " ")
	}
	return textfile.Printable(text)
}

// placedAs returns a --placement as a machine file writes it.
func placedAs(flag string, nodes []int) string {
	if nodes != nil {
		return "[" + units.Ints(nodes) + "]"
	}
	return flag
}
