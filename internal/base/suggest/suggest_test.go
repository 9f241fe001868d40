package suggest_test

import (
	"testing"

	"github.com/collsim/collsim/internal/base/suggest"
)

func TestNearest(t *testing.T) {
	known := []string{"dbt", "ring", "knomial", "sra_knomial", "ompi_rabenseifner"}
	for name, want := range map[string]string{
		"RING": "ring", "rng": "ring", "knomail": "knomial", "sra-knomial": "sra_knomial",
		"rabenseifner": "ompi_rabenseifner", "bdt": "dbt",
		"": "", "r": "", "butterfly": "", "кольцо": "", "ｒｉｎｇ": "",
	} {
		if got := suggest.Nearest(name, known); got != want {
			t.Errorf("%q suggests %q, want %q", name, got, want)
		}
	}
}

func TestUnknown(t *testing.T) {
	for want, err := range map[string]error{
		`unknown op "sen": did you mean "send"? (known: send, recv)`: suggest.Unknown("op", "sen", []string{"send", "recv"}),
		`unknown op "put": use one of send, recv`:                    suggest.Unknown("op", "put", []string{"send", "recv"}),
		`unknown op "put": there are none`:                           suggest.Unknown("op", "put", nil),
	} {
		if err.Error() != want {
			t.Errorf("got %s, want %s", err, want)
		}
	}
}
