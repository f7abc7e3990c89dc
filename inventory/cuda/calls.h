/* The functions of libcuda that Tessel calls, so that it builds without the CUDA toolkit.
 * `make test-cuda-header` compiles this list against NVIDIA's cuda.h. */
#include <stddef.h>

#ifndef CUDA_VERSION
typedef unsigned CUresult;
typedef int CUdevice;
typedef unsigned long long CUdeviceptr;
typedef struct { char bytes[16]; } CUuuid;
typedef struct CUctx_st *CUcontext;
typedef struct CUmod_st *CUmodule;
typedef struct CUfunc_st *CUfunction;
typedef struct CUstream_st *CUstream;
#endif

/* Each entry has the symbol, its parameters, and their names. */
#define CUDA_CALLS(CALL) \
	CALL(cuInit, (unsigned flags), (flags)) \
	CALL(cuDriverGetVersion, (int *version), (version)) \
	CALL(cuDeviceGetCount, (int *count), (count)) \
	CALL(cuDeviceGet, (CUdevice *device, int ordinal), (device, ordinal)) \
	CALL(cuDeviceGetUuid_v2, (CUuuid *uuid, CUdevice device), (uuid, device)) \
	CALL(cuDevicePrimaryCtxRetain, (CUcontext *context, CUdevice device), (context, device)) \
	CALL(cuCtxSetCurrent, (CUcontext context), (context)) \
	CALL(cuCtxSynchronize, (void), ()) \
	CALL(cuMemAlloc_v2, (CUdeviceptr *memory, size_t bytes), (memory, bytes)) \
	CALL(cuMemsetD32_v2, (CUdeviceptr memory, unsigned value, size_t count), (memory, value, count)) \
	CALL(cuMemcpyDtoH_v2, (void *to, CUdeviceptr from, size_t bytes), (to, from, bytes)) \
	CALL(cuModuleLoadData, (CUmodule *module, const void *image), (module, image)) \
	CALL(cuModuleGetFunction, (CUfunction *function, CUmodule module, const char *name), (function, module, name)) \
	CALL(cuLaunchKernel, \
		(CUfunction function, unsigned gridX, unsigned gridY, unsigned gridZ, unsigned blockX, unsigned blockY, unsigned blockZ, \
			unsigned sharedBytes, CUstream stream, void **parameters, void **extra), \
		(function, gridX, gridY, gridZ, blockX, blockY, blockZ, sharedBytes, stream, parameters, extra))
