/* This compiles only if calls.h and the codes in cuda.go agree with NVIDIA's cuda.h. */
#include <cuda.h>
#include "../calls.h"

#define SAME(symbol, parameters, arguments) \
	_Static_assert(__builtin_types_compatible_p(__typeof__(symbol), CUresult parameters), #symbol);
CUDA_CALLS(SAME)

_Static_assert(__builtin_types_compatible_p(CUresult, unsigned), "CUresult");
_Static_assert(__builtin_types_compatible_p(CUdevice, int), "CUdevice");
_Static_assert(__builtin_types_compatible_p(CUdeviceptr, unsigned long long), "CUdeviceptr");
_Static_assert(sizeof(CUuuid) == 16, "CUuuid");
_Static_assert(CUDA_ERROR_OUT_OF_MEMORY == 2 && CUDA_ERROR_STUB_LIBRARY == 34 && CUDA_ERROR_DEVICE_UNAVAILABLE == 46, "codes");
_Static_assert(CUDA_ERROR_NO_DEVICE == 100 && CUDA_ERROR_INVALID_DEVICE == 101 && CUDA_ERROR_NOT_FOUND == 500, "codes");
_Static_assert(CUDA_ERROR_SYSTEM_NOT_READY == 802 && CUDA_ERROR_SYSTEM_DRIVER_MISMATCH == 803, "codes");
_Static_assert(CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE == 804, "codes");
