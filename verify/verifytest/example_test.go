package verifytest_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/verify/verifytest"
)

// printer stands in for the *testing.T of a test.
type printer struct{ testing.TB }

func (printer) Helper()                  {}
func (printer) Context() context.Context { return context.Background() }
func (printer) Logf(string, ...any)      {}
func (printer) Errorf(format string, args ...any) {
	_, command, _ := strings.Cut(fmt.Sprintf(format, args...), "reproduce: ")
	fmt.Println("fails:", command)
}

func ExampleCheck() {
	t := printer{}
	verifytest.Check(t, &coll.Algorithm{Collective: coll.Bcast, Name: "chain", Run: func(c coll.Comm, a coll.Args) {
		// This forgets c = c.Shift(a.Root).
		if c.Rank() > 0 {
			c.Wait(c.Recv(c.Rank()-1, a.Dst))
		}
		if c.Rank()+1 < c.Size() {
			c.Wait(c.Send(c.Rank()+1, a.Dst))
		}
	}})
	// Output:
	// fails: collsim verify bcast chain -n 2 --count 1 --root 1
	// fails: collsim verify bcast chain -n 3 --count 1 --root 1
}
