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
// Each method returns only when the GPU has finished: no transport waits for a stream.
type Device struct {
	// Name is the product's, and ID tells this GPU from all others.
	Name, ID string

	c       dl.Caller
	b       *dl.Block
	ordinal uintptr
	kernels map[kind]*Kernel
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
	d := &Device{b: dl.NewBlock(), kernels: map[kind]*Kernel{}}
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
	if err := d.call(&api.setCurrent, b.Get(0)); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *Device) call(f *dl.Func, args ...uintptr) error {
	code := uint32(d.c.Call(f, args...))
	if code == 0 {
		return nil
	}
	d.b.Set(0, 0)
	d.c.Call(&api.errorName, uintptr(code), d.b.At(0))
	return &Error{f.Name, dl.String(d.b.Get(0)), int(code)}
}

// finish makes a call, and waits for the GPU.
func (d *Device) finish(f *dl.Func, args ...uintptr) error {
	if err := d.call(f, args...); err != nil {
		return err
	}
	return d.call(&api.synchronize)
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

// Copy copies between regions of which at least one is on the GPU.
func (d *Device) Copy(dst, src transport.Region) error {
	f := &api.onDevice
	if dst.Device == 0 {
		f = &api.toHost
	} else if src.Device == 0 {
		f = &api.toDevice
	}
	err := d.finish(f, dst.Address(), src.Address(), uintptr(dst.Len))
	runtime.KeepAlive(dst.Host)
	runtime.KeepAlive(src.Host)
	return err
}

// Close unloads the kernels and lets go of the context.
func (d *Device) Close() (err error) {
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
	return k.launch(k.reduce, dst, a.Address(), b.Address())
}

// Divide divides each element by n.
func (k *Kernel) Divide(s transport.Region, n int64) error {
	return k.launch(k.divide, s, s.Address(), uintptr(n))
}

func (k *Kernel) launch(function uintptr, dst transport.Region, a, b uintptr) error {
	const threads, mostBlocks, pointers = 256, 1 << 14, 64
	block, count := k.device.b, uintptr(dst.Len/k.size)
	for i, value := range [...]uintptr{dst.Address(), a, b, count} {
		block.Set(8*i, value)
		block.Set(pointers+8*i, block.At(8*i))
	}
	blocks := min((count+threads-1)/threads, mostBlocks)
	return k.device.finish(&api.launch, function, blocks, 1, 1, threads, 1, 1, 0, 0, block.At(pointers), 0)
}
