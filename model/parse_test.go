package model_test

import (
	"strings"
	"testing"

	"github.com/collsim/collsim/internal/testkit"
	"github.com/collsim/collsim/model"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]model.Model{
		"hockney:alpha=1us,beta=1ns,gamma=0.5ns": model.Hockney{Alpha: 1e6, Beta: 1000, Gamma: 500},
		"loggp:L=2500,o=1.5us,G=100Gb/s,S=64K": model.LogGP{
			Latency: 2.5e6, Overhead: 1.5e6, ByteGap: 80, EagerLimit: 65536,
		},
		"loggp:g=1,O=2.5ps": model.LogGP{Gap: 1000, ByteOverhead: 2.5, EagerLimit: model.Unlimited},
		"loggp":             model.Default(),
		"loggopsim:L=1": model.LogGOPSim{Latency: 1000, Overhead: 1.5e6, Gap: 1e6, ByteGap: 6000,
			EagerLimit: 65535},
	} {
		got := testkit.Must(model.Parse(text))(t)
		if back := testkit.Must(model.Parse(got.String()))(t); got != want || back != want {
			t.Errorf("%s gives %v and then %v, want %v", text, got, back, want)
		}
	}
}

func TestParseErrors(t *testing.T) {
	for text, want := range map[string]string{
		"logp:L=1": `did you mean "loggp"`, "hockney": "needs its parameters", "hockney:alfa=1": `did you mean "alpha"`,
		"loggp:L": "KEY=VALUE", "loggp:L=1,L=2": "twice", "loggp:L=-1": "negative", "loggp:L=NaN": "not a time",
		"loggp:L=1MB":  "unknown unit",
		"loggp:L=1e30": "beyond 13 days", "loggp:G=fast": "not a rate", "loggopsim:G=0.5": "whole nanoseconds",
		"loggopsim:gamma=1": "no gamma",
	} {
		if _, err := model.Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", text, err, want)
		}
	}
}
