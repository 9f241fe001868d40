package capture

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"sync"
)

// A recorder is a process that answers requests. It ends by itself once its requests' pipe closes.
type recorder struct {
	// setting tells apart the recorders that can serve different requests.
	setting           string
	cmd               *exec.Cmd
	requests, replies *os.File
}

// A pool has a recorder for each request that is under way, and keeps some for later.
type pool struct {
	// files are the program, and then what it needs. They have no names any more, so none can be left behind.
	files []*os.File

	mu        sync.Mutex
	all, idle []*recorder
	closed    bool
}

// A request is the words that a recorder reads.
type request []int64

func (r *request) add(numbers ...int) {
	for _, n := range numbers {
		*r = append(*r, int64(n))
	}
}

// mostIdle is how many recorders a pool keeps.
const mostIdle = 64

// mostWords is the longest reply, 2 GiB.
const mostWords = 1 << 28

// ask returns the reply to a request. A new recorder gets the variables in env.
func (p *pool) ask(setting string, env []string, question request) (words, error) {
	r, err := p.take(setting, env)
	if err != nil {
		return nil, err
	}
	reply, err := r.ask(question)
	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil {
		p.end(r)
		return nil, err
	}
	p.idle = append(p.idle, r)
	if len(p.idle) > mostIdle {
		p.end(p.idle[0])
	}
	return reply, nil
}

func (r *recorder) ask(question request) (words, error) {
	err := binary.Write(r.requests, binary.NativeEndian, append([]int64{int64(len(question))}, question...))
	if err != nil {
		return nil, err
	}
	var n uint64
	if err := binary.Read(r.replies, binary.NativeEndian, &n); err != nil {
		return nil, err
	}
	if n > mostWords {
		return nil, io.ErrShortBuffer
	}
	reply := make([]int64, n)
	return reply, binary.Read(r.replies, binary.NativeEndian, reply)
}

func (p *pool) take(setting string, env []string) (*recorder, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, os.ErrClosed
	}
	if i := slices.IndexFunc(p.idle, func(r *recorder) bool { return r.setting == setting }); i >= 0 {
		r := p.idle[i]
		p.idle = slices.Delete(p.idle, i, i+1)
		return r, nil
	}
	theirRequests, requests, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirRequests.Close()
	replies, theirReplies, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, requests.Close())
	}
	defer theirReplies.Close()
	cmd := &exec.Cmd{
		Path: "/proc/self/fd/5", Args: []string{"collsim-recorder"}, Env: env,
		ExtraFiles: append([]*os.File{theirRequests, theirReplies}, p.files...), // from descriptor 3 on
	}
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, requests.Close(), replies.Close())
	}
	r := &recorder{setting: setting, cmd: cmd, requests: requests, replies: replies}
	p.all = append(p.all, r)
	return r, nil
}

// end waits for a recorder to end. The caller holds the lock.
func (p *pool) end(r *recorder) {
	_ = errors.Join(r.requests.Close(), r.replies.Close(), r.cmd.Wait()) // how it ends is of no interest
	isIt := func(other *recorder) bool { return other == r }
	p.all = slices.DeleteFunc(p.all, isIt)
	p.idle = slices.DeleteFunc(p.idle, isIt)
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	for len(p.all) > 0 {
		p.end(p.all[0])
	}
	for _, f := range p.files {
		_ = f.Close() // it was only read
	}
}
