package cli

import (
	"regexp"
	"slices"
	"strings"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/base/shell"
)

// replacedByKernel matches the keys of a machine whose place those of gpu.kernel take.
var replacedByKernel = regexp.MustCompile(`^gpu\.(launch|reduce|device_to_device\.\w+|tiers\..+\.[LoOS])=`)

// warnOfKernel warns where the algorithms and the machine disagree on whether a fused kernel does the work.
func (s *selection) warnOfKernel() {
	algorithms, m := s.usage.algorithms, s.model.machine
	forGPUs := 0
	for _, alg := range algorithms {
		if alg.UsesHardware {
			forGPUs++
		}
	}
	hasKernel := m != nil && m.GPU != nil && m.GPU.Kernel != nil
	switch {
	case forGPUs > 0 && !hasKernel:
		s.warnf("NCCL's algorithms are timed as a CPU's messages, since the model has no gpu.kernel: " +
			"give --machine h100 or a100, and --mem cuda")
		return
	case forGPUs > 0 && valueOr(s.memory, coll.Host) == coll.Host:
		s.warnf("NCCL's algorithms are timed as a CPU's messages, since the buffers are in host memory: add --mem cuda")
		return
	}
	isOwn := func(alg *coll.Algorithm) bool { return alg.File != "" }
	if len(algorithms) == 0 || s.with != nil || slices.ContainsFunc(algorithms, isOwn) {
		return
	}
	for _, override := range s.model.overrides {
		switch {
		case forGPUs == 0 && strings.HasPrefix(override, "gpu.kernel."):
			s.warnf("--set %s prices only operations on the blocks of a kernel, such as NCCL's", shell.Word(override))
		case forGPUs == len(algorithms) && replacedByKernel.MatchString(override):
			s.warnf("--set %s has no effect, since NCCL's algorithms go by the keys of gpu.kernel", shell.Word(override))
		}
	}
}
