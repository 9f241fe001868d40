package coll

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/collsim/collsim/internal/base/suggest"
)

// Hardware is what a library finds out about a node before it chooses an
// algorithm. It prices nothing. The zero value says that nothing is known.
type Hardware struct {
	GPU Generation
	// Link is the rate between a GPU and the others of its node, in GB/s each way.
	Link int
	// SwitchSums is set if the switch between a node's GPUs can reduce and multicast.
	SwitchSums bool
	// NICs is how many a node has, and NIC the rate of each in GB/s.
	NICs, NIC int
	// AMD is set if the host's CPUs are AMD's.
	AMD bool
}

// A Generation is a family of GPUs.
type Generation uint8

// The generations.
const (
	OtherGPU Generation = iota
	Ampere              // A100
	Hopper              // H100 and H200
)

var generationNames = []string{"other", "ampere", "hopper"}

func (g Generation) String() string { return generationNames[g] }

// ParseGeneration returns the generation with the given name.
func ParseGeneration(name string) (Generation, error) {
	return parseName[Generation]("GPU generation", name, generationNames)
}

// OrDefault returns h, or a DGX H100 if nothing is known.
func (h Hardware) OrDefault() Hardware {
	if h == (Hardware{}) {
		return Hardware{GPU: Hopper, Link: 360, SwitchSums: true, NICs: 8, NIC: 48}
	}
	return h
}

// String returns the description as [ParseHardware] reads it.
func (h Hardware) String() string {
	text := fmt.Sprintf("gpu=%v,link=%d,nics=%d,nic=%d", h.GPU, h.Link, h.NICs, h.NIC)
	if h.SwitchSums {
		text += ",switch=1"
	}
	if h.AMD {
		text += ",amd=1"
	}
	return text
}

// ParseHardware reads a description such as "gpu=hopper,link=360,nics=8,nic=48,switch=1".
// Switch and amd are 0 if they are left out, and the other keys are those of a DGX H100.
func ParseHardware(text string) (Hardware, error) {
	h := Hardware{}.OrDefault()
	h.SwitchSums = false
	for item := range strings.SplitSeq(strings.ToLower(text), ",") {
		key, value, _ := strings.Cut(item, "=")
		if err := h.set(strings.TrimSpace(key), strings.TrimSpace(value)); err != nil {
			return Hardware{}, err
		}
	}
	return h, h.validate()
}

func (h *Hardware) set(key, value string) (err error) {
	number := map[string]*int{"link": &h.Link, "nics": &h.NICs, "nic": &h.NIC}[key]
	flag := map[string]*bool{"switch": &h.SwitchSums, "amd": &h.AMD}[key]
	switch {
	case key == "gpu":
		h.GPU, err = ParseGeneration(value)
		return err
	case number != nil:
		if *number, err = strconv.Atoi(value); err != nil {
			return fmt.Errorf("the hardware's %s is %q: give a whole number, with rates in GB/s and no unit", key, value)
		}
	case flag != nil:
		if *flag, err = strconv.ParseBool(value); err != nil {
			return fmt.Errorf("the hardware's %s is %q: write %[1]s=0 or %[1]s=1", key, value)
		}
	default:
		return suggest.Unknown("hardware key", key, []string{"gpu", "link", "nics", "nic", "switch", "amd"})
	}
	return nil
}

// MaxHardware is the highest rate or count in a [Hardware].
const MaxHardware = 100_000

func (h Hardware) validate() error {
	switch {
	case h == Hardware{}:
	case int(h.GPU) >= len(generationNames):
		return fmt.Errorf("the hardware has the unknown GPU generation %d: use the constants of package coll", h.GPU)
	case min(h.Link, h.NICs, h.NIC) < 1 || max(h.Link, h.NICs, h.NIC) > MaxHardware:
		return fmt.Errorf("the hardware %v is not possible: give link, nics and nic from 1 to %d", h, MaxHardware)
	}
	return nil
}
