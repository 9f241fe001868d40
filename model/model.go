package model

import (
	"fmt"
	"math"
	"strconv"

	"github.com/collsim/collsim/internal/base/units"
)

// Time is simulated time, in picoseconds.
type Time int64

// Units of time, and the latest time that a simulation may reach: 13 days.
const (
	Picosecond  Time = 1
	Nanosecond  Time = 1000
	Microsecond Time = 1000 * Nanosecond
	MaxTime     Time = 1 << 60
)

// Nanoseconds returns t in nanoseconds.
func (t Time) Nanoseconds() float64 { return float64(t) / float64(Nanosecond) }

func (t Time) String() string { return units.Time(float64(t)) }

// PerByte is a cost in picoseconds for each byte.
type PerByte float64

// For returns the cost of n bytes, rounded to the nearest picosecond. It does
// not overflow: whatever exceeds MaxTime comes out just above it.
func (c PerByte) For(n int64) Time {
	// The conversion keeps the compiler from fusing the two roundings on some processors only.
	return Time(min(float64(float64(c)*float64(n))+0.5, float64(MaxTime+1024)))
}

// A Model is a [*Machine], or one of the uniform networks [Hockney], [LogGP] and [LogGOPSim].
type Model interface {
	// String returns a uniform model in the form that Parse reads, and a machine's name.
	String() string
	// Validate reports a parameter that is out of range.
	Validate() error
	isModel()
}

// Hockney is the textbook model. A rank has one port in and one out. A transfer
// of m bytes holds one of each for Alpha + m·Beta, and a reduction takes m·Gamma.
type Hockney struct {
	Alpha       Time
	Beta, Gamma PerByte
}

// Unlimited is the EagerLimit of a network without a rendezvous protocol.
const Unlimited = math.MaxInt64

// LogGP separates latency, CPU time and NIC time. A lone eager message of m
// bytes takes 2·Overhead + Latency + (m-1)·max(ByteGap, ByteOverhead).
type LogGP struct {
	Latency      Time    // L
	Overhead     Time    // o: CPU time of a message, at each end
	Gap          Time    // g: NIC time of a message, at each end
	ByteGap      PerByte // G
	ByteOverhead PerByte // O
	EagerLimit   int64   // S: larger messages wait for their receive
	Gamma, Copy  PerByte // reductions and local copies
}

// LogGOPSim has the parameters of LogGP, and the rules of the simulator of that
// name, quirks included. Times are whole nanoseconds, and there is no Gamma or Copy.
type LogGOPSim LogGP

// Default returns the model that commands use when none is given. Its figures
// are estimates for 100 Gb/s InfiniBand with one rank on each node: 1.1 µs for
// a small message, 12.2 GB/s for a large one, and one core that reduces 10 GB/s
// and copies 20 GB/s.
func Default() LogGP {
	return LogGP{
		Latency: 800 * Nanosecond, Overhead: 150 * Nanosecond, Gap: 100 * Nanosecond,
		ByteGap: 82, EagerLimit: 16 << 10, Gamma: 100, Copy: 50,
	}
}

// DefaultName describes Default.
const DefaultName = "100 Gb/s InfiniBand, estimated"

func (Hockney) isModel()   {}
func (LogGP) isModel()     {}
func (LogGOPSim) isModel() {}
func (*Machine) isModel()  {}

func (m Hockney) String() string   { return format("hockney", m.fields()) }
func (m LogGP) String() string     { return format("loggp", m.fields()) }
func (m LogGOPSim) String() string { return format("loggopsim", m.fields()) }

// Validate reports a parameter that is out of range.
func (m Hockney) Validate() error { return validate(m.fields()) }

// Validate reports a parameter that is out of range.
func (m LogGP) Validate() error { return validate(m.fields()) }

// Validate reports a parameter that is out of range, or that LogGOPSim cannot take.
func (m LogGOPSim) Validate() error {
	for _, f := range (*LogGP)(&m).fields() {
		switch ps := f.get(); {
		case f.bytes != nil:
		case (f.key == "gamma" || f.key == "copy") && ps != 0:
			return fmt.Errorf("loggopsim has no %s: use the loggp model to price local work", f.key)
		case math.Mod(ps, float64(Nanosecond)) != 0:
			return fmt.Errorf("loggopsim counts in whole nanoseconds, but %s is %s: round it, or use the loggp model", f.key,
				f.text())
		}
	}
	return validate(m.fields())
}

// field is one parameter; exactly one of its pointers is set.
type field struct {
	key   string
	time  *Time
	rate  *PerByte
	bytes *int64
}

func (m *Hockney) fields() []field {
	return []field{{key: "alpha", time: &m.Alpha}, {key: "beta", rate: &m.Beta}, {key: "gamma", rate: &m.Gamma}}
}

func (m *LogGP) fields() []field {
	return []field{
		{key: "L", time: &m.Latency}, {key: "o", time: &m.Overhead}, {key: "g", time: &m.Gap},
		{key: "G", rate: &m.ByteGap}, {key: "O", rate: &m.ByteOverhead}, {key: "S", bytes: &m.EagerLimit},
		{key: "gamma", rate: &m.Gamma}, {key: "copy", rate: &m.Copy},
	}
}

func (m *LogGOPSim) fields() []field { return (*LogGP)(m).fields()[:6] }

func (f field) get() float64 {
	switch {
	case f.time != nil:
		return float64(*f.time)
	case f.rate != nil:
		return float64(*f.rate)
	}
	return float64(*f.bytes)
}

func (f field) text() string {
	switch {
	case f.bytes == nil:
		return units.ExactTime(f.get())
	case *f.bytes == Unlimited:
		return "inf"
	}
	return strconv.FormatInt(*f.bytes, 10)
}

func format(kind string, fields []field) string {
	separator := ":"
	for _, f := range fields {
		kind, separator = kind+separator+f.key+"="+f.text(), ","
	}
	return kind
}

func validate(fields []field) error {
	for _, f := range fields {
		if v := f.get(); v < 0 || math.IsNaN(v) || f.bytes == nil && v > float64(MaxTime) {
			return fmt.Errorf("the model's %s is negative or beyond 13 days: give a value in between", f.key)
		}
	}
	return nil
}
