package cli

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/collsim/collsim/cli/internal/source/target"
	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/textfile"
	"github.com/collsim/collsim/model"
)

// This file sees to it that no setting of a machine is ignored in silence.

// keyOf returns the path of an override.
func keyOf(override string) string {
	key, _, _ := strings.Cut(override, "=")
	return key
}

// within reports whether a path is a section's own, or lies under it.
func within(key, section string) bool { return strings.HasPrefix(key+".", section+".") }

// concerning returns the first unused setting that an override sets, or sets a part of.
func concerning(unused []model.Unused, override string) (u model.Unused, found bool) {
	for _, u := range unused {
		if key := keyOf(override); within(key, u.Key) || within(u.Key, key) {
			return u, true
		}
	}
	return model.Unused{}, false
}

func warnOfSetting(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintln(cmd.ErrOrStderr(), "collsim: warning:", textfile.Printable(fmt.Sprintf(format, args...)))
}

// hasSchedule reports whether the target is a JSON schedule, which may say where its ranks and buffers are.
func hasSchedule(cmd *cobra.Command) bool {
	return slices.ContainsFunc(cmd.Flags().Args(), func(arg string) bool {
		return strings.EqualFold(filepath.Ext(arg), ".json")
	})
}

// checkSettings refuses an override that can have no effect, and warns of such settings in the machine's file.
// given are the overrides that the user wrote as such.
func (m *modelFlag) checkSettings(cmd *cobra.Command, call *callFlags, given []string, inFile []model.Unused) error {
	machine := *m.machine
	if cmd.Name() == "fit" || hasSchedule(cmd) { // logs and schedules place their ranks themselves
		machine.RanksPerNode = coll.MaxRanks
		machine.Map = nil
	}
	unused := machine.Unused(nil)
	for _, u := range inFile {
		if slices.ContainsFunc(unused, func(still model.Unused) bool { return still.Key == u.Key }) {
			warnOfSetting(cmd, "%s:%d: %s has no effect, since %s", m.name, u.Line, u.Key, u.Reason)
		}
	}
	if u, found := concerning(unused, "ranks_per_node"); found && call.ppn != nil && call.nodes == nil {
		return fmt.Errorf("--ppn would have no effect, since the machine's %s", u.Reason)
	}
	onlyPlaces := cmd.Flags().Lookup("placement") != nil && cmd.Flags().Lookup("model") == nil
	for i, override := range given {
		key := keyOf(override)
		if onlyPlaces && !slices.Contains([]string{"nodes", "ranks_per_node", "placement"}, key) {
			return fmt.Errorf("%s takes only nodes, ranks_per_node and placement from a machine: leave out --set %s",
				cmd.Name(), textfile.Printable(override))
		}
		for _, later := range m.overrides[i+1:] {
			if within(key, keyOf(later)) && later != override {
				warnOfSetting(cmd, "%s has no effect, since %s replaces it: give one", override, later)
				break
			}
		}
	}
	return refuseUnused(unused, given)
}

// refuseUnused fails on the first override that concerns an unused setting.
func refuseUnused(unused []model.Unused, overrides []string) error {
	for _, override := range overrides {
		if u, found := concerning(unused, override); found {
			key := textfile.Printable(innermost(u, keyOf(override)))
			return fmt.Errorf("%s would have no effect, since %s", key, u.Reason)
		}
	}
	return nil
}

// innermost returns the longer of two paths, one of which lies within the other.
func innermost(u model.Unused, key string) string {
	if within(key, u.Key) {
		return key
	}
	return u.Key
}

// warnOfJob warns of overrides that the machine could use, but the command's largest call has not.
func (m *modelFlag) warnOfJob(cmd *cobra.Command, call *callFlags, given []string) {
	if len(given) == 0 || cmd.Flags().Lookup("model") == nil || slices.ContainsFunc(cmd.Flags().Args(), isSchedule) {
		return
	}
	job := coll.Call{Memory: valueOr(call.memory, coll.Host), MemoryRanks: call.memoryRanks}
	var preset []int
	if slices.Contains([]string{"sim", "explain", "compare"}, cmd.Name()) {
		preset = []int{16}
	}
	if teams := call.teams(coll.Allgatherv, preset...); len(teams) > 0 {
		job.Nodes, _ = m.machine.Place(slices.Max(teams)) // without nodes, the job may be any
	}
	unused := m.machine.Unused(&job)
	for _, override := range given {
		if u, found := concerning(unused, override); found {
			warnOfSetting(cmd, "%s may change nothing here, since %s", innermost(u, keyOf(override)), u.Reason)
		}
	}
}

func isSchedule(arg string) bool { return target.Path(arg) != "" && !target.IsScript(arg) }
