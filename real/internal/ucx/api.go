// Package ucx sends tag messages through libucp, which it loads at run time.
package ucx

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/collsim/collsim/real/internal/dl"
)

// LibraryVariable names the file to load instead of the system's libucp.
const LibraryVariable = "COLLSIM_LIBUCP"

// The offsets and constants of ucp.h. A test holds each to the header.
const (
	apiMajor, apiMinor = 1, 10 // the oldest whose layouts are these; a library warns of a later one than its own

	fieldMask = 0 // in every struct

	paramsFeatures, paramsFeaturesBit = 8, 1
	featureTag, featureWakeup         = 1, 16

	workerThreadMode, workerThreadModeBit = 8, 1
	threadSerialized                      = 1

	endpointAddress, endpointAddressBit = 8, 1
	endpointHandler, endpointHandlerBit = 24, 4

	requestMemoryType, requestMemoryTypeBit = 48, 64
	memoryHost, memoryCUDA                  = 0, 1

	contextMemoryTypes, contextMemoryTypesBit = 24, 4

	statusOK, statusInProgress = 0, 1
	statusBusy                 = -15
	statusLast                 = -100 // pointers from here to -1 are errors
)

var api struct {
	init, cleanup, contextQuery, version, statusString            dl.Func
	workerCreate, workerDestroy, progress, arm, descriptor, flush dl.Func
	getAddress, releaseAddress, endpointCreate, endpointClose     dl.Func
	send, recv, checkStatus, requestFree                          dl.Func
}

var load = sync.OnceValue(func() error {
	// UCX would take over the signals that Go needs, and log to standard output.
	err := errors.Join(os.Setenv("UCX_ERROR_SIGNALS", ""), os.Setenv("UCX_HANDLE_ERRORS", "none"),
		os.Setenv("UCX_DEBUG_SIGNO", "0"),
		os.Setenv("UCX_LOG_FILE", cmp.Or(os.Getenv("UCX_LOG_FILE"), "stderr")))
	if err != nil {
		return err
	}
	err = dl.Load(cmp.Or(os.Getenv(LibraryVariable), "libucp.so.0"), map[string]*dl.Func{
		"ucp_init_version": &api.init, "ucp_cleanup": &api.cleanup, "ucp_context_query": &api.contextQuery,
		"ucp_get_version_string": &api.version, "ucs_status_string": &api.statusString,
		"ucp_worker_create": &api.workerCreate, "ucp_worker_destroy": &api.workerDestroy,
		"ucp_worker_progress": &api.progress,
		"ucp_worker_arm":      &api.arm, "ucp_worker_get_efd": &api.descriptor, "ucp_worker_flush_nbx": &api.flush,
		"ucp_worker_get_address": &api.getAddress, "ucp_worker_release_address": &api.releaseAddress,
		"ucp_ep_create": &api.endpointCreate, "ucp_ep_close_nbx": &api.endpointClose,
		"ucp_tag_send_nbx": &api.send, "ucp_tag_recv_nbx": &api.recv,
		"ucp_request_check_status": &api.checkStatus, "ucp_request_free": &api.requestFree,
	})
	if err != nil {
		return fmt.Errorf("cannot load UCX: %w; install it (apt-get install libucx0), "+
			"name its libucp.so.0 in %s, or use Config.Transport InProc", err, LibraryVariable)
	}
	return nil
})

// failure returns the error for a status, of which C sets only the low byte.
func failure(c *dl.Caller, f *dl.Func, status uintptr) error {
	if int8(status) == statusOK {
		return nil
	}
	return fmt.Errorf("%s: %s", f.Name, dl.String(c.Call(&api.statusString, uintptr(int8(status)))))
}

// isError tells an error from a request in what a non-blocking call returns.
func isError(pointer uintptr) bool { return int64(pointer) < 0 && int64(pointer) >= statusLast }
