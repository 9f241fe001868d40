package cuda

import (
	"encoding/hex"
	"errors"
	"fmt"
	"runtime"

	"github.com/collsim/collsim/coll"
	"github.com/collsim/collsim/real/internal/dl"
	"github.com/collsim/collsim/real/internal/transport"
)

// A Device is one rank's use of a GPU. It belongs to the thread that opened it.
//
// Copies and kernels go into the rank's stream, where they run in order. Those that touch only
// device memory return at once. The others wait for the stream, so the host may always use its own memory.
type Device struct {
	// Name is the product's, and ID tells this GPU from all others.
	Name, ID string

	c                        dl.Caller
	b                        *dl.Block
	ordinal, context, stream uintptr
	// busy is set if the stream may have work that is not done.
	busy    bool
	kernels map[kind]*Kernel
	events  []Event
	// peers has the contexts of the other GPUs that this one has tried to reach.
	peers map[uintptr]bool
}

type kind struct {
	dtype coll.DType
	op    coll.Operator
}

// Open makes the primary context of a GPU current on the calling thread, to
// which the goroutine must be locked. The ranks of a host take its GPUs in turn.
func Open(rankOnHost int) (*Device, error) {
	if err := load(); err != nil {
		return nil, err
	}
	d := &Device{b: dl.NewBlock(), kernels: map[kind]*Kernel{}, peers: map[uintptr]bool{}}
	b := d.b
	if err := d.call(&api.init, 0); err != nil {
		return nil, err
	}
	if err := d.call(&api.deviceCount, b.At(0)); err != nil {
		return nil, err
	}
	count := b.Get32(0)
	if count < 1 {
		return nil, &Error{api.deviceCount.Name, "no device", errorNoDevice}
	}
	if err := d.call(&api.deviceGet, b.At(0), uintptr(rankOnHost%count)); err != nil {
		return nil, err
	}
	d.ordinal = uintptr(b.Get32(0))
	err := errors.Join(d.call(&api.deviceUUID, b.At(16), d.ordinal), d.call(&api.deviceName, b.At(32), 128, d.ordinal))
	if err != nil {
		return nil, err
	}
	d.ID, d.Name = hex.EncodeToString(b.Bytes()[16:32]), dl.String(b.At(32))
	if err := d.call(&api.retain, b.At(0), d.ordinal); err != nil {
		return nil, err
	}
	d.context = b.Get(0)
	if err = d.Adopt(); err == nil {
		err = d.call(&api.streamCreate, b.At(0), streamNonBlocking)
	}
	if err != nil {
		return nil, errors.Join(err, d.call(&api.release, d.ordinal))
	}
	d.stream = b.Get(0)
	return d, nil
}

// Adopt hands the device to the calling thread, to which the goroutine must be locked.
func (d *Device) Adopt() error { return d.call(&api.setCurrent, d.context) }

func (d *Device) call(f *dl.Func, args ...uintptr) error {
	code := uint32(d.c.Call(f, args...))
	if code == 0 {
		return nil
	}
	d.b.Set(0, 0)
	d.c.Call(&api.errorName, uintptr(code), d.b.At(0))
	return &Error{f.Name, dl.String(d.b.Get(0)), int(code)}
}

// FreeMemory returns the bytes that are left on the GPU.
func (d *Device) FreeMemory() (int64, error) {
	err := d.call(&api.memoryInfo, d.b.At(0), d.b.At(8))
	return int64(d.b.Get(0)), err
}

// Alloc returns memory on the GPU, or pinned host memory, which kernels can reach too.
func (d *Device) Alloc(space coll.Memory, n int) (transport.Region, error) {
	if space == coll.CUDA {
		if err := d.call(&api.alloc, d.b.At(0), uintptr(n)); err != nil {
			return transport.Region{}, err
		}
		return transport.Region{Device: d.b.Get(0), Len: n}, nil
	}
	if err := d.call(&api.allocHost, d.b.At(0), uintptr(n)); err != nil {
		return transport.Region{}, err
	}
	return transport.OnHost(dl.Memory(d.b.Get(0), n)), nil
}

// Free gives back what Alloc returned.
func (d *Device) Free(r transport.Region) error {
	if r.Device != 0 {
		return d.call(&api.free, r.Device)
	}
	return d.call(&api.freeHost, r.Address())
}

// Close gives back the stream, the events and the kernels, and lets go of the context.
func (d *Device) Close() error {
	err := d.call(&api.streamDestroy, d.stream)
	for _, e := range d.events {
		err = errors.Join(err, d.call(&api.eventDestroy, uintptr(e)))
	}
	for _, k := range d.kernels {
		err = errors.Join(err, d.call(&api.moduleUnload, k.module))
	}
	return errors.Join(err, d.call(&api.release, d.ordinal))
}

// A Kernel computes on elements of one type, with one operator.
type Kernel struct {
	device                 *Device
	size                   int
	module, reduce, divide uintptr
}

// Kernel has the driver compile the code for a type and an operator, once.
func (d *Device) Kernel(dtype coll.DType, op coll.Operator) (*Kernel, error) {
	if k := d.kernels[kind{dtype, op}]; k != nil {
		return k, nil
	}
	text, err := PTX(dtype, op)
	if err != nil {
		return nil, err
	}
	var pinner runtime.Pinner
	defer pinner.Unpin()
	cString := func(s string) uintptr {
		b := append([]byte(s), 0)
		pinner.Pin(&b[0])
		return transport.OnHost(b).Address()
	}
	const options, values, logSize = 8, 16, 4096
	b, log := d.b, cString(string(make([]byte, logSize)))
	b.Set32(options, jitErrorLog)
	b.Set32(options+4, jitErrorLogSize)
	b.Set(values, log)
	b.Set(values+8, logSize)
	if err := d.call(&api.moduleLoad, b.At(0), cString(text), 2, b.At(options), b.At(values)); err != nil {
		return nil, fmt.Errorf("the driver does not take the kernel for %v of %v, which needs compute capability 7.0: %w %s",
			op, dtype, err, dl.String(log))
	}
	k := &Kernel{device: d, size: dtype.Size(), module: b.Get(0)}
	for name, function := range map[string]*uintptr{"reduce": &k.reduce, "divide": &k.divide} {
		if err := d.call(&api.moduleFunction, b.At(0), k.module, cString(name)); err != nil {
			return nil, err
		}
		*function = b.Get(0)
	}
	d.kernels[kind{dtype, op}] = k
	return k, nil
}

// Reduce sets dst to a ⊕ b. An operand in host memory must be pinned.
func (k *Kernel) Reduce(dst, a, b transport.Region) error {
	together := (dst.Address()-a.Address())%vectorBytes == 0 && (dst.Address()-b.Address())%vectorBytes == 0
	if err := k.launch(k.reduce, dst, a.Address(), b.Address(), together); err != nil {
		return err
	}
	return k.device.waitIfOnHost(dst, a, b)
}

// Divide divides each element by n.
func (k *Kernel) Divide(s transport.Region, n int64) error {
	if err := k.launch(k.divide, s, s.Address(), uintptr(n), true); err != nil {
		return err
	}
	return k.device.waitIfOnHost(s)
}

// launch uses vectors only if the operands reach a multiple of vectorBytes together.
func (k *Kernel) launch(function uintptr, dst transport.Region, a, b uintptr, together bool) error {
	const threads, pointers = 256, 64
	d := k.device
	size, bytes := uintptr(k.size), uintptr(dst.Len)
	head := bytes
	if together {
		head = min(-dst.Address()%vectorBytes, bytes)
	}
	vectors := (bytes - head) / vectorBytes
	singles := (bytes - vectors*vectorBytes) / size
	for i, value := range [...]uintptr{dst.Address(), a, b, head / size, vectors, singles} {
		d.b.Set(8*i, value)
		d.b.Set(pointers+8*i, d.b.At(8*i))
	}
	blocks := (max(vectors, singles) + threads - 1) / threads
	return d.enqueue(&api.launch, function, blocks, 1, 1, threads, 1, 1, 0, d.stream, d.b.At(pointers), 0)
}
