package job

import (
	"context"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"time"
)

// A Rendezvous is where members find the hub.
type Rendezvous interface {
	fmt.Stringer
	Listen() (Listener, error)
	// Dial may be tried again, unless the error is an [*Error].
	Dial(ctx context.Context, limit time.Duration) (io.ReadWriteCloser, error)
}

// A Listener brings the hub its connections.
type Listener interface {
	Accept() (io.ReadWriteCloser, error)
	io.Closer
}

// An Address is a rendezvous over TCP, as HOST:PORT.
type Address string

// ParseAddress reads HOST:PORT, or :PORT for loopback. It reports false for anything that looks like a path.
func ParseAddress(text string) (Address, bool) {
	hostname, port, err := net.SplitHostPort(text)
	if _, notNumber := strconv.ParseUint(port, 10, 64); err != nil || notNumber != nil ||
		strings.ContainsAny(hostname, `/\`) {
		return "", false
	}
	if hostname == "" {
		hostname = "127.0.0.1"
	}
	return Address(net.JoinHostPort(hostname, port)), true
}

func (a Address) String() string { return string(a) }

// Listen binds the address and no other.
func (a Address) Listen() (Listener, error) {
	l, err := net.Listen("tcp", string(a))
	if err != nil {
		return nil, fmt.Errorf("rank 0 cannot wait for the others: %w; "+
			"give Config.Rendezvous a free port, at an address of rank 0's host", err)
	}
	return netListener{l}, nil
}

// Dial connects once.
func (a Address) Dial(ctx context.Context, limit time.Duration) (io.ReadWriteCloser, error) {
	return (&net.Dialer{Timeout: limit}).DialContext(ctx, "tcp", string(a))
}

type netListener struct{ net.Listener }

func (l netListener) Accept() (io.ReadWriteCloser, error) { return l.Listener.Accept() }
