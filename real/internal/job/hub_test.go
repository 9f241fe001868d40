package job

import (
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/collsim/collsim/internal/testkit"
)

// pipes is a listener for connections in memory.
type pipes chan io.ReadWriteCloser

func (p pipes) Accept() (io.ReadWriteCloser, error) {
	if conn, open := <-p; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p pipes) Close() error {
	close(p)
	return nil
}

func (p pipes) dial() net.Conn {
	mine, theirs := net.Pipe()
	p <- theirs
	return mine
}

// A slowConn is that of a process which gets no CPU for a while before each read.
type slowConn struct {
	net.Conn
	delay time.Duration
	reads int
}

func (c *slowConn) Read(p []byte) (int, error) {
	c.reads++
	if c.reads > 2 { // after the greeting
		time.Sleep(c.delay)
	}
	return c.Conn.Read(p)
}

func config(member, members int) Config {
	return Config{Member: member, Members: members, Timeout: 20 * time.Second, Progress: func() uint64 {
		return 0
	}, Halt: func() []Wait { return nil }}
}

func wantRefusal(t *testing.T, c Config, conn net.Conn) {
	t.Helper()
	j, err := join(t.Context(), c, nil, conn, time.Hour)
	if err == nil {
		err = j.Err()
	}
	if e, ok := errors.AsType[*Error](err); !ok || !e.Usage || !strings.Contains(e.Text, "rank 1 is one of 4") {
		t.Errorf("member %d is told %q", c.Member, err)
	}
}

func TestTheVerdictReachesMembersThatGreetAfterIt(t *testing.T) {
	for _, ownDelay := range []time.Duration{0, time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			listener := make(pipes)
			own, theirs := net.Pipe()
			h := startHub(config(0, 3), listener, theirs)
			late := listener.dial()
			wantRefusal(t, config(1, 4), listener.dial())
			wantRefusal(t, config(2, 3), late)
			time.Sleep(ownDelay)
			wantRefusal(t, config(0, 3), own)
			h.links.Wait()
		})
	}
}

func TestTheVerdictReachesASlowMember(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		listener := make(pipes)
		leader, err := Lead(t.Context(), config(0, 3), listener)
		if err != nil {
			t.Fatal(err)
		}
		wantRefusal(t, config(1, 4), &slowConn{Conn: listener.dial(), delay: 3 * patience / 2})
		if leader.Err() == nil {
			t.Error("the leader's job went well")
		}
		time.Sleep(2 * patience) // for the slow reader to end
	})
}

func TestTheHubDoesNotWaitForAMemberThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		listener := make(pipes)
		leader, err := Lead(t.Context(), config(0, 2), listener)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := join(t.Context(), config(1, 2), nil, &slowConn{Conn: listener.dial(), delay: time.Minute},
			time.Hour); err != nil {
			t.Fatal(err)
		}
		synctest.Wait()
		start := time.Now() // on the clock of synctest
		leader.Fail("a cause")
		if err := leader.Err(); !strings.Contains(err.Error(), "rank 1 hangs") || time.Since(start) > 2*patience {
			t.Errorf("after %v: %v", time.Since(start), err)
		}
		time.Sleep(time.Minute) // for the slow reader to end
	})
}

func TestARefusedJobEndsSoonThoughAMemberHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		listener := make(pipes)
		leader := testkit.Must(Lead(t.Context(), config(0, 3), listener))(t)
		testkit.Must(join(t.Context(), config(2, 3), nil, &slowConn{Conn: listener.dial(), delay: time.Minute}, time.Hour))(t)
		wantRefusal(t, config(1, 4), listener.dial())
		start := time.Now() // on the clock of synctest
		if err := leader.Err(); err == nil || time.Since(start) > 2*time.Second {
			t.Errorf("after %v: %v", time.Since(start), err)
		}
		time.Sleep(time.Minute) // for the slow reader to end
	})
}
