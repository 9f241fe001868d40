package script

import (
	"strings"
	"testing"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/internal/testkit"
)

func TestListsOfSpans(t *testing.T) {
	sweep(t, body(coll.Allgather,
		"p, me, b, d = c.size, c.rank, a.dst_blocks(c), 1",
		"c.copy(b[me], a.src)",
		"while d < p:",
		"  n = min(d, p - d)",
		"  send = c.send((me - d) % p, [b[me + i] for i in range(n)])",
		"  c.wait(send, c.recv((me + d) % p, [b[me + d + i] for i in range(n)]))",
		"  d *= 2"))
}

func TestChannelSetsAClass(t *testing.T) {
	p := bind(t, body(coll.Allreduce,
		`c = c.channel(0, port = 0, protocol = "LL128")`,
		"c.channel(1, block = 5).copy(a.dst, a.src)"), 1, 1)
	if got := testkit.Must(p.Rank(0))(t).Ops[0].Class.String(); got != "ll128 port 0 block 5" {
		t.Errorf("got the class %q", got)
	}
}

// The text of this tuple has 2^60 zeros.
func TestErrorsDoNotPrintContainers(t *testing.T) {
	for _, use := range []string{"c.send(x)", "c.send(0, [x])", "a.dst.split(2)[x]", `param("p", x)`} {
		_, err := bind(t, body(coll.Allreduce, "x = 0", "for i in range(60):", "  x = (x, x)", use), 1, 1).Rank(0)
		if err == nil || !strings.Contains(err.Error(), "(...)") {
			t.Errorf("%s: got %v", use, err)
		}
	}
}
