package cuda

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdlib.h>
#include "calls.h"

#define SYMBOL_NOT_FOUND 500

static void *library;

static const char *load(void) {
	library = dlopen("libcuda.so.1", RTLD_NOW);
	return library ? NULL : dlerror();
}

// Each symbol is looked up when it is called, so a driver that lacks one fails only that call.
#define DEFINE(symbol, parameters, arguments) \
	static CUresult call_##symbol parameters { \
		CUresult (*found) parameters = dlsym(library, #symbol); \
		return found ? found arguments : SYMBOL_NOT_FOUND; \
	}
CUDA_CALLS(DEFINE)

// Go may not pass C an array of pointers to its own memory.
static CUresult launch(CUfunction kernel, unsigned blocks, unsigned threads, CUdeviceptr results, unsigned steps) {
	void *parameters[] = {&results, &steps};
	return call_cuLaunchKernel(kernel, blocks, 1, 1, threads, 1, 1, 0, NULL, parameters, NULL);
}
*/
import "C"

import (
	_ "embed"
	"fmt"
	"unsafe"

	"github.com/google/uuid"

	"github.com/tessel-scheduler/tessel/inventory"
)

// Library is the installed driver's libcuda. Init loads it.
func Library() Driver { return library{} }

type library struct{}

func check(call string, result C.CUresult) error {
	if result == 0 {
		return nil
	}
	return Error{call, Code(result)}
}

func (library) Init() error {
	if message := C.load(); message != nil {
		return fmt.Errorf("%s; install the CUDA library that comes with NVIDIA's driver", C.GoString(message))
	}
	return check("cuInit", C.call_cuInit(0))
}

func (library) Version() (Version, error) {
	var version C.int
	err := check("cuDriverGetVersion", C.call_cuDriverGetVersion(&version))
	return Version(version), err
}

func (library) Devices() (ids []DeviceID, err error) {
	var count C.int
	if err := check("cuDeviceGetCount", C.call_cuDeviceGetCount(&count)); err != nil {
		return nil, err
	}
	for ordinal := range count {
		var device C.CUdevice
		if err := check("cuDeviceGet", C.call_cuDeviceGet(&device, ordinal)); err != nil {
			return nil, err
		}
		var id uuid.UUID
		// The first version of this call gives a MIG instance its parent's UUID.
		if err := check("cuDeviceGetUuid_v2", C.call_cuDeviceGetUuid_v2((*C.CUuuid)(unsafe.Pointer(&id)), device)); err != nil {
			return nil, err
		}
		ids = append(ids, DeviceID(id.String()))
	}
	return ids, nil
}

//go:embed kernel.ptx
var kernelSource string

// The kernel takes a few milliseconds on any GPU, far below the watchdog of one that drives a display.
const (
	blocks, threadsPerBlock = 64, 256
	threads                 = blocks * threadsPerBlock
	steps                   = 1 << 20
	wordBytes               = 4
	// These two are also in kernel.ptx.
	multiplier, increment = 1664525, 1013904223
)

type context struct {
	kernel  C.CUfunction
	results C.CUdeviceptr
	// After all its steps, thread i holds factor*i + offset.
	factor, offset uint32
}

func (library) Open(ordinal int) (Context, error) {
	var device C.CUdevice
	if err := check("cuDeviceGet", C.call_cuDeviceGet(&device, C.int(ordinal))); err != nil {
		return nil, err
	}
	var handle C.CUcontext
	if err := check("cuDevicePrimaryCtxRetain", C.call_cuDevicePrimaryCtxRetain(&handle, device)); err != nil {
		return nil, err
	}
	if err := check("cuCtxSetCurrent", C.call_cuCtxSetCurrent(handle)); err != nil {
		return nil, err
	}
	c := &context{factor: 1}
	for range steps {
		c.factor, c.offset = c.factor*multiplier, c.offset*multiplier+increment
	}
	if err := c.loadKernel(); err != nil {
		return nil, err
	}
	return c, check("cuMemAlloc", C.call_cuMemAlloc_v2(&c.results, threads*wordBytes))
}

func (c *context) loadKernel() error {
	source, name := C.CString(kernelSource), C.CString("advance")
	defer C.free(unsafe.Pointer(source))
	defer C.free(unsafe.Pointer(name))
	var module C.CUmodule
	if err := check("cuModuleLoadData", C.call_cuModuleLoadData(&module, unsafe.Pointer(source))); err != nil {
		return err
	}
	return check("cuModuleGetFunction", C.call_cuModuleGetFunction(&c.kernel, module, name))
}

func (*context) Allocate(size inventory.Bytes) error {
	var memory C.CUdeviceptr
	if err := check("cuMemAlloc", C.call_cuMemAlloc_v2(&memory, C.size_t(size))); err != nil {
		return err
	}
	return check("cuMemsetD32", C.call_cuMemsetD32_v2(memory, 0, C.size_t(size/wordBytes)))
}

func (c *context) Compute() error {
	// The last run's results must not pass for this one's.
	if err := check("cuMemsetD32", C.call_cuMemsetD32_v2(c.results, 0, threads)); err != nil {
		return err
	}
	if err := check("cuLaunchKernel", C.launch(c.kernel, blocks, threadsPerBlock, c.results, steps)); err != nil {
		return err
	}
	if err := check("cuCtxSynchronize", C.call_cuCtxSynchronize()); err != nil {
		return err
	}
	results := make([]uint32, threads)
	if err := check("cuMemcpyDtoH", C.call_cuMemcpyDtoH_v2(unsafe.Pointer(&results[0]), c.results, threads*wordBytes)); err != nil {
		return err
	}
	for thread, got := range results {
		if want := c.factor*uint32(thread) + c.offset; got != want {
			return fmt.Errorf("the GPU computed a wrong result: %d in place of %d", got, want)
		}
	}
	return nil
}
