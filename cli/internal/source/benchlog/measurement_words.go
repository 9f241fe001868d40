package benchlog

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/collsim/collsim/internal/base/suggest"
	"github.com/collsim/collsim/internal/base/units"
)

// This file knows how people spell the cells of a measurement table, and which cells cannot go together.

// wholeDecimals is what a spreadsheet or pandas adds to a whole number.
var wholeDecimals = regexp.MustCompile(`[.,]0+$`)

var statistics = map[string]string{
	"": "", "avg": Average, "average": Average, "mean": Average, "max": Maximum, "maximum": Maximum,
	"halfroundtrip": HalfRoundTrip, "halfrtt": HalfRoundTrip, "oneway": HalfRoundTrip,
}

func statisticIn(cell string) (string, error) {
	statistic, ok := statistics[squeezed(cell)]
	if !ok {
		return "", suggest.Unknown("statistic", cell, []string{Average, Maximum, HalfRoundTrip})
	}
	return statistic, nil
}

var loops = map[string]string{"": "", "barrier": Barrier, "backtoback": BackToBack, "pingpong": PingPong}

func loopIn(cell string) (string, error) {
	name, algorithm, _ := strings.Cut(cell, ":")
	algorithm = strings.ToLower(strings.TrimSpace(algorithm))
	loop, ok := loops[squeezed(name)]
	switch {
	case !ok, algorithm != "" && loop != Barrier:
		return "", suggest.Unknown("loop", cell, []string{Barrier, Barrier + ":ALGORITHM", BackToBack, PingPong})
	case algorithm != "":
		return loop + ":" + algorithm, nil
	}
	return loop, nil
}

var distanceWords = regexp.MustCompile(`^(?:(same|intra)|other|inter|different|cross) ?(.+)$`)

func distanceIn(cell string) (string, error) {
	if cell == "" {
		return "", nil
	}
	m := distanceWords.FindStringSubmatch(words(cell))
	switch {
	case m != nil && m[1] != "":
		return "same-" + strings.ReplaceAll(m[2], " ", "_"), nil
	case m != nil && (m[2] == "socket" || m[2] == "node"):
		return "other-" + m[2], nil
	}
	return "", suggest.Unknown("distance", cell, []string{"same-LEVEL", "other-socket", "other-node"})
}

// contradiction says why a row cannot have been measured.
func contradiction(row *Row, kind Kind) error {
	pair := kind == Latency
	switch {
	case row.Time == 0:
		return errors.New("the time is 0: give more digits, or delete the row")
	case row.Ranks == 0:
		return errors.New("it has no number of ranks: fill it in")
	case row.Nodes > 0 && row.Ranks > row.Nodes*row.PerNode:
		return fmt.Errorf("%s do not fit on %s with %d on each: correct ranks, nodes or ppn",
			units.Plural(row.Ranks, "rank"), units.Plural(row.Nodes, "node"), row.PerNode)
	case pair && row.Ranks != 2:
		return fmt.Errorf("a ping-pong has 2 ranks, not %d: correct the ranks or the collective", row.Ranks)
	case pair && row.Loop != "" && row.Loop != PingPong:
		return fmt.Errorf("the loop of a latency is %s, not %s: correct the loop or the collective", PingPong, row.Loop)
	case pair && row.Distance == "other-node" && row.Nodes == 1:
		return errors.New("the distance is other-node, but there is one node: correct one of them")
	case !pair && (row.Loop == PingPong || row.Statistic == HalfRoundTrip):
		return fmt.Errorf("%s and %s are for rows of latency: give a collective %s or %s, and %s or %s",
			PingPong, HalfRoundTrip, Barrier, BackToBack, Average, Maximum)
	}
	return nil
}
