// Package cuda keeps buffers on a GPU and reduces them there, through the
// driver API, which it loads at run time.
package cuda

import (
	"cmp"
	"fmt"
	"os"
	"sync"

	"github.com/collsim/collsim/real/internal/dl"
)

// LibraryVariable names the file to load instead of the system's libcuda.
const LibraryVariable = "COLLSIM_LIBCUDA"

// The constants of cuda.h. A test holds each to the header.
const (
	errorStubLibrary = 34
	errorNoDevice    = 100

	jitErrorLog, jitErrorLogSize = 5, 6

	streamNonBlocking, eventDisableTiming = 1, 2
)

var api struct {
	init, errorName, deviceCount, deviceGet, deviceName, deviceUUID dl.Func
	retain, release, setCurrent, enablePeer                         dl.Func
	memoryInfo, alloc, free, allocHost, freeHost, copy              dl.Func
	streamCreate, streamDestroy, streamSynchronize, streamWait      dl.Func
	eventCreate, eventDestroy, eventRecord                          dl.Func
	moduleLoad, moduleUnload, moduleFunction, launch                dl.Func
}

// functions spells out each _v2: the bare names are those of an interface with 32-bit sizes.
func functions() map[string]*dl.Func {
	return map[string]*dl.Func{
		"cuInit": &api.init, "cuGetErrorName": &api.errorName, "cuDeviceGetCount": &api.deviceCount,
		"cuDeviceGet": &api.deviceGet, "cuDeviceGetName": &api.deviceName, "cuDeviceGetUuid_v2": &api.deviceUUID,
		"cuDevicePrimaryCtxRetain": &api.retain, "cuDevicePrimaryCtxRelease_v2": &api.release,
		"cuCtxSetCurrent": &api.setCurrent, "cuCtxEnablePeerAccess": &api.enablePeer,
		"cuMemGetInfo_v2": &api.memoryInfo, "cuMemAlloc_v2": &api.alloc, "cuMemFree_v2": &api.free,
		"cuMemAllocHost_v2": &api.allocHost, "cuMemFreeHost": &api.freeHost,
		"cuStreamCreate": &api.streamCreate, "cuStreamDestroy_v2": &api.streamDestroy,
		"cuStreamSynchronize": &api.streamSynchronize, "cuStreamWaitEvent": &api.streamWait,
		"cuEventCreate": &api.eventCreate, "cuEventDestroy_v2": &api.eventDestroy, "cuEventRecord": &api.eventRecord,
		"cuMemcpyAsync":      &api.copy,
		"cuModuleLoadDataEx": &api.moduleLoad, "cuModuleUnload": &api.moduleUnload,
		"cuModuleGetFunction": &api.moduleFunction, "cuLaunchKernel": &api.launch,
	}
}

var load = sync.OnceValue(func() error {
	if !dl.Available {
		return fmt.Errorf("there is no CUDA: %w; or use Call.Memory Host", dl.ErrUnavailable)
	}
	if err := dl.Load(cmp.Or(os.Getenv(LibraryVariable), "libcuda.so.1"), functions()); err != nil {
		return fmt.Errorf("cannot load the CUDA driver: %w; "+
			"install NVIDIA's driver, name its libcuda.so.1 in %s, or use Call.Memory Host", err, LibraryVariable)
	}
	return nil
})

// An Error is a result of the driver other than success.
type Error struct {
	Function, Name string
	Code           int
}

func (e *Error) Error() string {
	text := fmt.Sprintf("%s: %s (%d)", e.Function, cmp.Or(e.Name, "error"), e.Code)
	switch e.Code {
	case errorStubLibrary:
		return text + ": this libcuda is the toolkit's stub; install NVIDIA's driver, or use Call.Memory Host"
	case errorNoDevice:
		return text + ": there is no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES, or use Call.Memory Host"
	}
	return text
}
