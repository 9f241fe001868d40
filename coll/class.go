package coll

import (
	"fmt"
	"math"
	"strings"
)

// A Class says how operations are carried out. It can change their cost, but
// never what they compute or which messages match. The zero Class leaves
// everything to the machine, and the work to the rank's CPU.
type Class struct {
	Protocol Protocol
	Port     Port
	Worker   Worker
	// Slots is how many of a block's messages may be on their way to one receiver on one
	// channel, until that has taken them. 0 stands for 8.
	Slots uint8
	// Group is how many GPUs share a SwitchSum or a SwitchCopy. 0 and 1 stand for 2.
	Group uint8
	// Kernel tells the kernels of a rank apart. Each is launched once, and has its own
	// blocks. [Comm.Class] sets it to the number of the call in its program.
	Kernel uint16
}

// String names what the class sets, as in "ll128 port 2 block 0".
func (c Class) String() string {
	var words []string
	if c.Protocol != DefaultProtocol {
		words = append(words, c.Protocol.String())
	}
	if c.Port != AnyPort {
		words = append(words, fmt.Sprint("port ", c.Port.Index()))
	}
	if c.Worker != OnCPU {
		words = append(words, fmt.Sprint("block ", c.Worker.Index()))
	}
	if c.Slots != 0 {
		words = append(words, fmt.Sprint("slots ", c.Slots))
	}
	if c.Group != 0 {
		words = append(words, fmt.Sprint("group ", c.Group))
	}
	if c.Kernel != 0 {
		words = append(words, fmt.Sprint("kernel ", c.Kernel))
	}
	return strings.Join(words, " ")
}

// A Protocol is how a message is put on the wire.
type Protocol uint8

// The protocols. All but the default are those of NCCL.
const (
	DefaultProtocol Protocol = iota // what the machine uses for a message of that length
	LL                              // a flag with every 4 bytes of data
	LL128                           // a flag with every 120 bytes of data
	Simple                          // the data, and then a signal
	// SwitchSum marks the messages that bring a GPU the operands of all others in its
	// group, and the reductions that add them. They stand for one sum in the switch.
	SwitchSum
	// SwitchCopy marks the messages that take the same data to all others in the group.
	// They stand for one multicast by the switch.
	SwitchCopy
)

var protocolNames = []string{"default", "ll", "ll128", "simple", "switch_sum", "switch_copy"}

func (p Protocol) String() string { return protocolNames[p] }

// ParseProtocol returns the protocol with the given name.
func ParseProtocol(name string) (Protocol, error) {
	return parseName[Protocol]("protocol", name, protocolNames)
}

// MaxClassIndex is the highest number of a port or a block.
const MaxClassIndex = math.MaxUint8 - 1

// A Port is the way by which a message leaves, such as one of a node's NICs.
type Port uint8

// AnyPort leaves the choice to the machine.
const AnyPort Port = 0

// PortAt returns port i, counted from 0.
func PortAt(i int) Port { return Port(classIndex("port", i)) }

// Index returns the port's number, or -1 for AnyPort.
func (p Port) Index() int { return int(p) - 1 }

// A Worker does the work of an operation: the rank's CPU, or one of the blocks
// of a GPU kernel, which run at the same time.
type Worker uint8

// OnCPU is the rank's CPU.
const OnCPU Worker = 0

// OnBlock returns block i of the kernel, counted from 0.
func OnBlock(i int) Worker { return Worker(classIndex("block", i)) }

// Index returns the block's number, or -1 for OnCPU.
func (w Worker) Index() int { return int(w) - 1 }

func classIndex(what string, i int) int {
	if uint(i) > MaxClassIndex {
		panic(fmt.Sprintf("there is no %s %d: give 0 to %d", what, i, MaxClassIndex))
	}
	return i + 1
}

// Class returns a Comm whose messages, reductions and copies have the given
// class, in place of the one that c has. Views, channels and lanes inherit it.
func (c Comm) Class(class Class) Comm {
	if int(class.Protocol) >= len(protocolNames) {
		panic("Class got an unknown protocol: use the constants of package coll")
	}
	class.Kernel = 0
	if class.Worker != OnCPU {
		class.Kernel = c.lane.call
	}
	c.view = c.ownView()
	c.view.class = class
	return c
}

// CurrentClass returns the class that c gives to its operations.
func (c Comm) CurrentClass() Class { return c.view.classOf() }
