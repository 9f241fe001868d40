package model

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/collsim/collsim/internal/base/suggest"
	"github.com/collsim/collsim/internal/base/units"
)

// Parse reads a model written as KIND:KEY=VALUE,..., such as
// "hockney:alpha=1us,beta=1ns". A bare time is nanoseconds, and a cost for each
// byte may be a rate, such as 100Gb/s.
//
// In hockney and loggp a key that is left out is 0, and S is unlimited; a bare
// "loggp" is [Default]. In loggopsim it has that simulator's default.
func Parse(text string) (Model, error) {
	kind, list, _ := strings.Cut(strings.TrimSpace(text), ":")
	var m Model
	var err error
	switch strings.ToLower(kind) {
	case "hockney":
		var h Hockney
		err = assign(h.fields(), list)
		if list == "" {
			err = errors.New("hockney needs its parameters, such as hockney:alpha=1us,beta=0.1ns,gamma=0.1ns")
		}
		m = h
	case "loggp":
		if list == "" {
			return Default(), nil
		}
		l := LogGP{EagerLimit: Unlimited}
		err = assign(l.fields(), list)
		m = l
	case "loggopsim":
		l := LogGOPSim{Latency: 2500 * Nanosecond, Overhead: 1500 * Nanosecond, Gap: 1000 * Nanosecond, ByteGap: 6000,
			EagerLimit: 65535}
		err = assign((*LogGP)(&l).fields(), list)
		m = l
	default:
		err = suggest.Unknown("model", kind, []string{"hockney", "loggp", "loggopsim"})
	}
	if err == nil {
		err = m.Validate()
	}
	if err != nil {
		return nil, err
	}
	return m, nil
}

func assign(fields []field, list string) error {
	var keys, seen []string
	for _, f := range fields {
		keys = append(keys, f.key)
	}
	for item := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		key, value, ok := strings.Cut(item, "=")
		key = strings.TrimSpace(key)
		i := slices.Index(keys, key)
		switch {
		case !ok:
			return fmt.Errorf("%q in the model has no value: write KEY=VALUE", item)
		case i < 0:
			return suggest.Unknown("model parameter", key, keys)
		case slices.Contains(seen, key):
			return fmt.Errorf("the model gives %s twice: keep one", key)
		}
		seen = append(seen, key)
		if err := fields[i].set(value); err != nil {
			return fmt.Errorf("the model's %s: %w", key, err)
		}
	}
	return nil
}

func (f field) set(text string) (err error) {
	if f.bytes != nil {
		*f.bytes, err = parseLimit(text)
		return err
	}
	if f.time != nil {
		ps, err := units.ParseTime(text)
		*f.time = PerByte(ps).For(1)
		return err
	}
	ps, err := units.ParsePerByte(text)
	*f.rate = PerByte(ps)
	return err
}
