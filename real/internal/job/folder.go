package job

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// A Folder is a rendezvous that needs no port. A connection is a pair of files
// that only their owner can read, one for each direction. They are opened anew
// for every access, which is when a network file system updates them.
type Folder struct {
	Path string
	// Job tells apart jobs that share the folder.
	Job string
}

const toHub, fromHub = ".up", ".down"

func (f Folder) String() string { return f.Path }

func digest(text string) string { return fmt.Sprintf("%.6x", sha256.Sum256([]byte(text))) }

func (f Folder) prefix() string { return "collsim-" + digest(f.Job) + "-" }

func (f Folder) unusable(err error) *Error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	return &Error{Usage: true, Text: fmt.Sprintf("cannot meet in %s: %v; give Config.Rendezvous "+
		"a folder that exists, has room and that all ranks can write, or HOST:PORT", f.Path, err)}
}

// check lists the folder and writes to it. A full disk still takes empty files.
func (f Folder) check() error {
	probe := filepath.Join(f.Path, f.prefix()+rand.Text())
	defer os.Remove(probe) //nolint:errcheck // it may not have been made
	_, err := os.ReadDir(f.Path)
	if err == nil {
		err = os.WriteFile(probe, make([]byte, 4096), 0o600)
	}
	if err != nil {
		return f.unusable(err)
	}
	return nil
}

// Dial leaves a pair of files for the hub to find.
func (f Folder) Dial(context.Context, time.Duration) (io.ReadWriteCloser, error) {
	if err := f.check(); err != nil {
		return nil, err
	}
	base := filepath.Join(f.Path, f.prefix()+rand.Text())
	conn := f.connect(base+fromHub, base+toHub)
	if err := errors.Join(os.WriteFile(conn.in, nil, 0o600), os.WriteFile(conn.out, nil, 0o600)); err != nil {
		_ = conn.Close()
		return nil, f.unusable(err)
	}
	return conn, nil
}

// Listen watches the folder. Files that an earlier job has left cannot answer the hub's challenge.
func (f Folder) Listen() (Listener, error) {
	return &folderListener{Folder: f, seen: map[string]bool{}, poller: newPoller()}, f.check()
}

// A poller pauses between looks at the file system, until it is stopped.
type poller struct {
	stopped chan struct{}
	stop    func()
}

func newPoller() poller {
	stopped := make(chan struct{})
	return poller{stopped, sync.OnceFunc(func() { close(stopped) })}
}

// pause grows with the number of looks so far, to keep out of the way of a timed loop.
func (p poller) pause(looks int) error {
	select {
	case <-p.stopped:
		return net.ErrClosed
	case <-time.After(250 * time.Microsecond << min(looks, 6)):
		return nil
	}
}

type folderListener struct {
	Folder
	poller
	seen map[string]bool
}

func (l *folderListener) Accept() (io.ReadWriteCloser, error) {
	for looks := 0; ; looks++ {
		entries, _ := os.ReadDir(l.Path) // if that keeps failing, nobody joins in time
		for _, entry := range entries {
			if name, ok := strings.CutSuffix(entry.Name(), toHub); ok && strings.HasPrefix(name, l.prefix()) && !l.seen[name] {
				l.seen[name] = true
				return l.connect(filepath.Join(l.Path, name+toHub), filepath.Join(l.Path, name+fromHub)), nil
			}
		}
		if err := l.pause(looks); err != nil {
			return nil, err
		}
	}
}

func (l *folderListener) Close() error {
	l.stop()
	return nil
}

// A fileConn follows one file and appends to another. Either side ends it by removing them.
type fileConn struct {
	poller
	in, out string
	offset  int64
	folder  Folder
	// broken is why a write has failed. Read returns it, since the other side cannot notice.
	broken atomic.Pointer[Error]
}

func (f Folder) connect(in, out string) *fileConn {
	return &fileConn{poller: newPoller(), in: in, out: out, folder: f}
}

func (c *fileConn) Read(p []byte) (int, error) {
	for looks := 0; ; looks++ {
		if broken := c.broken.Load(); broken != nil {
			return 0, broken
		}
		f, err := os.Open(c.in)
		if err != nil {
			return 0, err
		}
		n, err := f.ReadAt(p, c.offset)
		f.Close()
		c.offset += int64(n)
		if n > 0 {
			return n, nil
		}
		if errors.Is(err, io.EOF) {
			err = c.pause(looks)
		}
		if err != nil {
			return 0, err
		}
	}
}

func (c *fileConn) Write(p []byte) (int, error) {
	f, err := os.OpenFile(c.out, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return 0, err
	}
	n, err := f.Write(p)
	if err = errors.Join(err, f.Close()); err != nil && !errors.Is(err, syscall.ESTALE) { // stale is removed
		c.broken.Store(c.folder.unusable(err))
	}
	return n, err
}

func (c *fileConn) Close() error {
	c.stop()
	return errors.Join(os.Remove(c.in), os.Remove(c.out))
}
