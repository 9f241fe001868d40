package job

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/collsim/collsim/real/internal/host"
)

// A socket is the rendezvous of a launcher's ranks on one host. It lies in a
// folder of this user's, and both are gone once all ranks have joined.
type socket struct{ folder string }

func socketFor(job string) socket {
	const longestPath = 100 // that a socket can have
	name := fmt.Sprintf("collsim-%d-%s", os.Getuid(), digest(job))
	if s := (socket{filepath.Join(os.TempDir(), name)}); len(s.String()) <= longestPath {
		return s
	}
	return socket{filepath.Join("/tmp", name)}
}

func (s socket) String() string { return filepath.Join(s.folder, "hub") }

// private fails for a folder that is missing, and for good for one that another user has made.
func (s socket) private() error {
	info, err := os.Lstat(s.folder)
	if err == nil && !host.Private(info) {
		return &Error{Usage: true, Text: "cannot meet in " + s.folder +
			", which is open to another user: remove it, or give Config.Rendezvous"}
	}
	return err
}

func (s socket) Listen() (Listener, error) {
	var l net.Listener
	err := os.Mkdir(s.folder, 0o700)
	if err == nil || errors.Is(err, fs.ErrExist) {
		if err := s.private(); err != nil {
			return nil, err
		}
		_ = os.Remove(s.String()) // a job that was killed as it started may have left it
		l, err = net.Listen("unix", s.String())
	}
	if err != nil {
		return nil, fmt.Errorf("rank 0 cannot wait for the others: %w; "+
			"set TMPDIR to a folder that it can write, or give Config.Rendezvous", err)
	}
	return socketListener{netListener{l}, s.folder}, nil
}

func (s socket) Dial(ctx context.Context, limit time.Duration) (io.ReadWriteCloser, error) {
	if err := s.private(); err != nil {
		return nil, err
	}
	return (&net.Dialer{Timeout: limit}).DialContext(ctx, "unix", s.String())
}

type socketListener struct {
	netListener
	folder string
}

func (l socketListener) Close() error { return errors.Join(l.netListener.Close(), os.Remove(l.folder)) }
