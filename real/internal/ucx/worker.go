package ucx

import (
	"bytes"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/collsim/collsim/real/internal/dl"
	"github.com/collsim/collsim/real/internal/host"
	"github.com/collsim/collsim/real/internal/transport"
)

// A Worker is one rank's [transport.Endpoint].
type Worker struct {
	// Address is what the other ranks need to reach this one.
	Address []byte
	// Version is that of the library.
	Version string

	c               dl.Caller
	rank            int
	context, worker uintptr
	// descriptor signals events, if sleeps is set.
	descriptor  int
	sleeps      bool
	takesDevice bool
	addresses   [][]byte
	endpoints   []uintptr

	// inHost and onDevice are the parameters of requests.
	scratch, inHost, onDevice *dl.Block

	pending []request
	// spent are the requests to free when there is nothing else to do.
	spent []uintptr
	// quiet counts the polls since the pending requests were last looked at.
	quiet int
	// looped is set if a send to this rank itself is complete, and so most likely its receive.
	looped bool
}

type request struct {
	handle  uintptr
	message *transport.Message
}

// lookEvery bounds the polls for which a completion can go unnoticed, should UCX not count it as progress.
const lookEvery = 32

// Open starts UCX. If the thread is to use a GPU, its context must be current.
// Only a worker that is to sleep asks for wakeups, which rules out transports such as self.
func Open(rank int, sleeps bool) (*Worker, error) {
	if err := load(); err != nil {
		return nil, err
	}
	w := &Worker{rank: rank, sleeps: sleeps, scratch: dl.NewBlock(), inHost: dl.NewBlock(), onDevice: dl.NewBlock()}
	for params, memory := range map[*dl.Block]uint32{w.inHost: memoryHost, w.onDevice: memoryCUDA} {
		params.Set32(fieldMask, requestMemoryTypeBit)
		params.Set32(requestMemoryType, memory)
	}
	w.Version = dl.String(w.c.Call(&api.version))
	if err := w.start(); err != nil {
		w.Close()
		return nil, fmt.Errorf("cannot start UCX %s: %w; check UCX_TLS and UCX_NET_DEVICES against ucx_info -d",
			w.Version, err)
	}
	return w, nil
}

// out is the offset in the scratch block at which calls leave their results.
const out = 240

// params clears the scratch block for a struct with the given fields.
func (w *Worker) params(mask uintptr) *dl.Block {
	clear(w.scratch.Bytes())
	w.scratch.Set(fieldMask, mask)
	return w.scratch
}

func (w *Worker) call(f *dl.Func, args ...uintptr) error {
	return failure(&w.c, f, w.c.Call(f, args...))
}

func (w *Worker) start() error {
	b := w.params(paramsFeaturesBit)
	b.Set(paramsFeatures, featureTag)
	if w.sleeps {
		b.Set(paramsFeatures, featureTag|featureWakeup)
	}
	if err := w.call(&api.init, apiMajor, apiMinor, b.At(0), 0, b.At(out)); err != nil {
		return err
	}
	w.context = b.Get(out)
	if err := w.call(&api.contextQuery, w.context, w.params(contextMemoryTypesBit).At(0)); err != nil {
		return err
	}
	w.takesDevice = b.Get(contextMemoryTypes)&(1<<memoryCUDA) != 0
	w.params(workerThreadModeBit).Set32(workerThreadMode, threadSerialized)
	if err := w.call(&api.workerCreate, w.context, b.At(0), b.At(out)); err != nil {
		return err
	}
	w.worker = b.Get(out)
	if w.sleeps {
		if err := w.call(&api.descriptor, w.worker, b.At(out)); err != nil {
			return err
		}
		w.descriptor = b.Get32(out)
	}
	if err := w.call(&api.getAddress, w.worker, b.At(out), b.At(out+8)); err != nil {
		return err
	}
	w.Address = bytes.Clone(dl.Memory(b.Get(out), int(b.Get(out+8))))
	w.c.Call(&api.releaseAddress, w.worker, b.Get(out))
	return nil
}

// Introduce gives the worker the addresses of all ranks. It connects to those that it has messages with.
func (w *Worker) Introduce(addresses [][]byte) {
	w.addresses, w.endpoints = addresses, make([]uintptr, len(addresses))
}

// TakesDevice reports whether this UCX has found CUDA.
func (w *Worker) TakesDevice() bool { return w.takesDevice }

// Prepare connects to the peer.
func (w *Worker) Prepare(m *transport.Message) error {
	if w.endpoints[m.Peer] != 0 {
		return nil
	}
	b := w.params(endpointAddressBit | endpointHandlerBit)
	// Without a handler, UCX aborts when it reads from the memory of a rank that has
	// died. With one, the request fails. Any function that ignores its arguments will do.
	b.Set(endpointHandler, api.version.Address())
	b.Set(endpointAddress, transport.OnHost(w.addresses[m.Peer]).Address())
	if err := w.call(&api.endpointCreate, w.worker, b.At(0), b.At(out)); err != nil {
		return fmt.Errorf("cannot connect to rank %d: %w; check UCX_TLS and UCX_NET_DEVICES on both", m.Peer, err)
	}
	w.endpoints[m.Peer] = b.Get(out)
	return nil
}

// Start posts a message. Both ends have agreed on its length, so a receive need not ask for it.
func (w *Worker) Start(m *transport.Message) (bool, error) {
	params, f := w.inHost, &api.recv
	if m.Data.Device != 0 {
		params = w.onDevice
	}
	var handle uintptr
	if data, n := m.Data.Address(), uintptr(m.Data.Len); m.Send {
		f = &api.send
		handle = w.c.Call(f, w.endpoints[m.Peer], data, n, tag(w.rank, m.ID), params.At(0))
	} else {
		handle = w.c.Call(f, w.worker, data, n, tag(m.Peer, m.ID), ^uintptr(0), params.At(0))
	}
	if handle == 0 {
		w.looped = w.looped || m.Send && m.Peer == w.rank
		return true, nil
	}
	if isError(handle) {
		return false, failure(&w.c, f, handle)
	}
	w.pending, w.quiet = append(w.pending, request{handle, m}), lookEvery
	return false, nil
}

// tag includes the sender, since a receive cannot name one.
func tag(sender int, id uint32) uintptr { return uintptr(uint64(sender)<<32 | uint64(id)) }

// Poll makes progress, and looks at the requests if anything has happened.
func (w *Worker) Poll(done []*transport.Message) ([]*transport.Message, error) {
	w.quiet++
	if w.looped { // over TCP, progress is a system call, which takes longer than such a message
		w.looped = false
	} else if uint32(w.c.Call(&api.progress, w.worker)) == 0 && w.quiet < lookEvery {
		w.free(len(w.spent) - 1)
		return done, nil
	}
	w.free(2 * len(w.pending))
	var err error
	kept := w.pending[:0]
	for _, r := range w.pending {
		switch status := w.c.Call(&api.checkStatus, r.handle); int8(status) {
		case statusInProgress:
			kept = append(kept, r)
		case statusOK:
			done, w.spent = append(done, r.message), append(w.spent, r.handle)
		default:
			err = fmt.Errorf("a message to or from rank %d failed: %w", r.message.Peer, failure(&w.c, &api.checkStatus, status))
		}
	}
	w.pending, w.quiet = kept, 0
	return done, err
}

// free frees all spent requests but some.
func (w *Worker) free(keep int) {
	for n := len(w.spent) - 1; n >= max(keep, 0); n-- {
		w.c.Call(&api.requestFree, w.spent[n])
		w.spent = w.spent[:n]
	}
}

// Sleep waits for the worker's descriptor, and not for long: not every event is signalled.
func (w *Worker) Sleep() error {
	if !w.sleeps {
		return nil
	}
	if w.quiet > 0 { // a request may have completed unseen
		w.quiet = lookEvery
		return nil
	}
	w.quiet = lookEvery
	status := w.c.Call(&api.arm, w.worker)
	if int8(status) == statusBusy {
		runtime.Gosched()
		return nil
	}
	if int8(status) == statusOK {
		host.AwaitReadable(w.descriptor, 2*time.Millisecond)
	}
	return failure(&w.c, &api.arm, status)
}

// Flush completes all that was sent. Every rank must keep polling until all have flushed.
func (w *Worker) Flush(halted func() bool) error {
	w.free(0)
	return w.finish(&api.flush, w.worker, halted)
}

// Disconnect closes the endpoints. Every rank must keep polling until all have disconnected.
func (w *Worker) Disconnect(halted func() bool) (err error) {
	for _, endpoint := range w.endpoints {
		if endpoint != 0 {
			err = errors.Join(err, w.finish(&api.endpointClose, endpoint, halted))
		}
	}
	return err
}

// finish makes a non-blocking call, and waits for it.
func (w *Worker) finish(f *dl.Func, object uintptr, halted func() bool) error {
	handle := w.c.Call(f, object, w.params(0).At(0))
	if handle == 0 || isError(handle) {
		return failure(&w.c, f, handle)
	}
	for !halted() {
		busy := uint32(w.c.Call(&api.progress, w.worker)) != 0
		if status := w.c.Call(&api.checkStatus, handle); int8(status) != statusInProgress {
			w.c.Call(&api.requestFree, handle)
			return failure(&w.c, f, status)
		}
		if !busy {
			time.Sleep(50 * time.Microsecond)
		}
	}
	return nil
}

// Close ends UCX.
func (w *Worker) Close() {
	if w.worker != 0 {
		w.c.Call(&api.workerDestroy, w.worker)
	}
	if w.context != 0 {
		w.c.Call(&api.cleanup, w.context)
	}
	w.worker, w.context = 0, 0
}
