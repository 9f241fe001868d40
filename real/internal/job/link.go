// Package job keeps the processes of a real run together. Each is a member,
// with a connection to one hub. Members exchange small values through it, and
// when anything goes wrong the hub asks what every rank waits for and gives all
// members one verdict. No message of a collective passes here.
package job

import (
	"bufio"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"io"
	"time"
)

type kind string

// The kinds of frame.
const (
	challenge kind = "challenge" // from the hub: Nonce
	hello     kind = "hello"     // Nonce, Proof, Member, Members
	welcome   kind = "welcome"   // from the hub: Proof
	beat      kind = "beat"      // either way: Progress, Busy
	offer     kind = "offer"     // Step, Payload
	result    kind = "result"    // from the hub: Payloads
	fail      kind = "fail"      // Text
	halt      kind = "halt"      // from the hub
	state     kind = "state"     // Waits
	verdict   kind = "verdict"   // from the hub: Text, Usage
)

type frame struct {
	Kind     kind
	Nonce    string            `json:",omitzero"`
	Proof    []byte            `json:",omitzero"`
	Member   int               `json:",omitzero"`
	Members  int               `json:",omitzero"`
	Progress uint64            `json:",omitzero"`
	Busy     bool              `json:",omitzero"`
	Step     Step              `json:",omitzero"`
	Payload  json.RawMessage   `json:",omitzero"`
	Payloads []json.RawMessage `json:",omitzero"`
	Text     string            `json:",omitzero"`
	Usage    bool              `json:",omitzero"`
	Waits    []Wait            `json:",omitzero"`
}

// prove shows that a side knows the token, which itself never travels.
func prove(token string, side kind, nonce string) []byte {
	mac := hmac.New(sha256.New, []byte(token))
	mac.Write([]byte(string(side) + nonce))
	return mac.Sum(nil)
}

// A link carries frames, as lines of JSON. Sending never blocks.
type link struct {
	conn   io.ReadWriteCloser
	reader *bufio.Reader
	queue  chan frame
	closed chan struct{}
}

func newLink(conn io.ReadWriteCloser) *link {
	l := &link{conn, bufio.NewReader(conn), make(chan frame, 16), make(chan struct{})}
	go func() {
		for encoder := json.NewEncoder(conn); ; {
			select {
			case f := <-l.queue:
				_ = encoder.Encode(f) // the reader notices a broken connection
			case <-l.closed:
				return
			}
		}
	}()
	return l
}

// send drops a beat if anything is queued, which leaves room for the few other
// frames that the protocol lets a side send without an answer.
func (l *link) send(f frame) {
	if f.Kind != beat || len(l.queue) == 0 {
		select {
		case l.queue <- f:
		default:
		}
	}
}

func (l *link) receive() (f frame, err error) {
	line, err := l.reader.ReadBytes('\n')
	if err == nil {
		err = json.Unmarshal(line, &f)
	}
	return f, err
}

// greeting is receive for a peer that has not proved itself, whose frames must be short.
func (l *link) greeting() (f frame, err error) {
	line, err := l.reader.ReadSlice('\n')
	if err == nil {
		err = json.Unmarshal(line, &f)
	}
	return f, err
}

// close must be called once.
func (l *link) close() {
	close(l.closed)
	_ = l.conn.Close() // all that mattered has been answered
}

// pulse returns the time between beats, and how many of them make a timeout.
// Counting beats, not time, lets a job survive being suspended as a whole.
func pulse(timeout time.Duration) (interval time.Duration, beats int) {
	interval = min(max(timeout/10, time.Millisecond), 250*time.Millisecond)
	return interval, int(timeout/interval) + 1
}
