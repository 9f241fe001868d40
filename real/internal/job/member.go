package job

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// A Config says how a process takes part in a job.
type Config struct {
	// Member is the process's number among Members. That is its rank, if it has only one.
	Member, Members int
	// Launched is set if the hub is in one more member, the last, which started all others.
	Launched bool
	Token    string
	// Where names the rendezvous in messages, and Advice says what may help if members do not come there.
	Where, Advice string
	// Timeout is how long the job may go without progress.
	Timeout time.Duration

	// Progress returns a number that changes while the process's ranks get further.
	Progress func() uint64
	// Halt stops those ranks, and says what they were waiting for.
	Halt func() []Wait
}

// name is that of the hub's process.
func (c *Config) name() string {
	if c.Launched {
		return "the launching process"
	}
	return "rank 0"
}

// waited ends the message about members that have not come.
func (c *Config) waited() string {
	text := fmt.Sprintf("waited %v (Config.Timeout) to join the job at %s", c.Timeout, c.Where)
	if c.Advice != "" {
		text += "\n  " + c.Advice
	}
	return text
}

// A Job is one process's membership.
type Job struct {
	config  Config
	link    *link
	hub     *hub // nil in all members but one
	results chan []json.RawMessage
	silence atomic.Int64
	// Busy tells the hub that its own process is waiting for the job.
	Busy atomic.Bool

	ending sync.Once
	done   chan struct{}
	err    error
}

// Lead starts a hub for the members that come through listener, which may be nil, and joins it.
func Lead(ctx context.Context, c Config, listener Listener) (*Job, error) {
	mine, theirs := net.Pipe()
	h := startHub(c, listener, theirs)
	j, err := join(ctx, c, h, mine, time.Hour)
	if err != nil {
		h.post(func() { h.end(c.name()+" could not start: "+err.Error(), false) })
		h.links.Wait()
		return nil, err
	}
	return j, nil
}

// Follow joins the hub at a rendezvous, and waits for that to appear.
func Follow(ctx context.Context, c Config, r Rendezvous) (*Job, error) {
	for deadline := time.Now().Add(c.Timeout); time.Now().Before(deadline) &&
		ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		conn, err := r.Dial(ctx, time.Until(deadline))
		if err == nil {
			var j *Job
			if j, err = join(ctx, c, nil, conn, time.Until(deadline)); err == nil {
				return j, nil
			}
		}
		if _, final := errors.AsType[*Error](err); final {
			return nil, err
		}
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	text := fmt.Sprintf("%s never started, or cannot be reached: rank %d %s", c.name(), c.Member, c.waited())
	return nil, &Error{Text: text}
}

func join(ctx context.Context, c Config, own *hub, conn io.ReadWriteCloser, limit time.Duration) (*Job, error) {
	j := &Job{config: c, hub: own, link: newLink(conn), results: make(chan []json.RawMessage, 1),
		done: make(chan struct{})}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	err := j.greet()
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		j.link.close()
		return nil, err
	}
	go j.listen()
	go j.beat()
	return j, nil
}

func (j *Job) greet() error {
	c, nonce := &j.config, rand.Text()
	f, err := j.link.greeting()
	if err != nil {
		return err
	}
	j.link.send(frame{Kind: hello, Nonce: nonce, Proof: prove(c.Token, hello, f.Nonce), Member: c.Member,
		Members: c.Members})
	f, err = j.link.greeting()
	switch {
	case err != nil:
		return err
	case f.Kind != welcome || !hmac.Equal(f.Proof, prove(c.Token, welcome, nonce)):
		return &Error{Usage: true, Text: "the job at " + c.Where + " has another token: give all ranks the same " +
			TokenVariable}
	}
	return nil
}

func (j *Job) listen() {
	for {
		f, err := j.link.receive()
		if _, final := errors.AsType[*Error](err); final {
			j.config.Halt()
			j.end(func() error { return err })
			return
		}
		if err != nil {
			j.orphan("has died, or lost its connection")
			return
		}
		j.silence.Store(0)
		switch f.Kind {
		case result:
			select {
			case j.results <- f.Payloads:
			default:
			}
			if f.Step.Last {
				j.end(func() error { return nil })
			}
		case halt:
			j.link.send(frame{Kind: state, Waits: j.config.Halt()})
		case verdict:
			j.end(func() error { return &Error{f.Text, f.Usage} })
		default:
		}
	}
}

func (j *Job) beat() {
	interval, beats := pulse(j.config.Timeout)
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-j.done:
			return
		case <-ticker.C:
			j.link.send(frame{Kind: beat, Progress: j.config.Progress(), Busy: j.Busy.Load()})
			if j.silence.Add(1) > int64(beats)+int64(patience/interval) && j.hub == nil {
				j.orphan(fmt.Sprintf("hangs: it has not answered for %v (Config.Timeout)", j.config.Timeout))
			}
		}
	}
}

// orphan ends a job whose hub is gone.
func (j *Job) orphan(how string) {
	j.end(func() error { return &Error{Text: explain(j.config.name()+" "+how, []int{0}, j.config.Halt())} })
}

func (j *Job) end(cause func() error) {
	j.ending.Do(func() {
		j.err = cause()
		j.link.close()
		close(j.done)
	})
}

// Done is closed once the job has ended.
func (j *Job) Done() <-chan struct{} { return j.done }

// Err waits for the job to end, and returns an [*Error] unless it was by its last step.
func (j *Job) Err() error {
	<-j.done
	if j.hub != nil {
		j.hub.links.Wait()
	}
	return j.err
}

// Fail has the job end for all members, for the given cause.
func (j *Job) Fail(cause string) { j.link.send(frame{Kind: fail, Text: cause}) }

// A Step names an exchange. Members that come to different steps were started with different arguments.
type Step struct {
	Label string
	// ToLeader has the values go only to the hub's process. Last ends the job.
	ToLeader, Last bool
}

// Exchange brings this member's values to a step, and returns those of all, in the order of the members.
func Exchange[T any](j *Job, step Step, mine []T) (all []T, err error) {
	payload, err := json.Marshal(mine)
	if err != nil {
		return nil, err
	}
	j.link.send(frame{Kind: offer, Step: step, Payload: payload})
	var payloads []json.RawMessage
	select {
	case payloads = <-j.results:
	case <-j.done:
		if err := j.Err(); err != nil || step.Last {
			return nil, err
		}
		return nil, errors.New("the team is closed: start another")
	}
	for _, payload := range payloads {
		var theirs []T
		if err := json.Unmarshal(payload, &theirs); err != nil {
			return nil, fmt.Errorf("a rank speaks another version of the protocol: %w; run the same program on all", err)
		}
		all = append(all, theirs...)
	}
	return all, nil
}
