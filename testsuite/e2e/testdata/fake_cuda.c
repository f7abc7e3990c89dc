/* A libcuda for the cards of fake_nvml.c. Like the real one, it sees only the cards whose nodes it may open.
 * Settings: init-error is what cuInit returns, bad-card-N fails it for a process that sees card N, init-hangs
 * keeps it from returning, and wrong-results spoils the kernel's. Each cuInit is logged in "inits". */
#include "fake_driver.h"
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>
#include "calls.h"

/* The definitions below must agree with the declarations that Tessel calls through. */
#define DECLARE(symbol, parameters, arguments) CUresult symbol parameters;
CUDA_CALLS(DECLARE)

enum { INVALID_VALUE = 1, NO_DEVICE = 100, INVALID_DEVICE = 101, INVALID_CONTEXT = 201, INVALID_PTX = 218, NOT_FOUND = 500, UNKNOWN = 999 };

static int visible[CARDS], count, card_in_use;
static __thread CUcontext current;
static unsigned long long allocated;

static int may_open(int card) {
	char path[32];
	snprintf(path, sizeof path, "/dev/nvidia%d", minor_of(card));
	return open(path, O_RDONLY) >= 0 || errno != EPERM;
}

CUresult cuInit(unsigned flags) {
	const char *filter = getenv("CUDA_VISIBLE_DEVICES");
	char path[PATH_MAX], name[64];
	FILE *log = fopen(path_of("inits", path), "a");
	if (log) fprintf(log, "%s\n", filter ? filter : "unset"), fclose(log);
	while (setting("init-hangs")) usleep(10000);
	if (setting("init-error")) return setting("init-error");
	for (int card = 0, ordinal = 0; card < CARDS; card++) {
		if (!may_open(card)) continue;
		snprintf(name, sizeof name, "GPU-00000000-0000-0000-0000-00000000000%d", card);
		if (!filter || strstr(filter, name) || (*filter != 'G' && strchr(filter, '0' + ordinal))) visible[count++] = card;
		ordinal++;
	}
	for (int i = 0; i < count; i++) {
		snprintf(name, sizeof name, "bad-card-%d", visible[i]);
		if (setting(name)) return UNKNOWN;
	}
	return count ? 0 : NO_DEVICE;
}

CUresult cuDriverGetVersion(int *version) { *version = 12080; return 0; }
CUresult cuDeviceGetCount(int *found) { *found = count; return 0; }
CUresult cuDeviceGet(CUdevice *device, int ordinal) { *device = ordinal; return ordinal < count ? 0 : INVALID_DEVICE; }
CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device) { *uuid = (CUuuid){.bytes[15] = visible[device]}; return 0; }
CUresult cuCtxSetCurrent(CUcontext context) { current = context; return 0; }
CUresult cuCtxSynchronize(void) { usleep(5000); return current ? 0 : INVALID_CONTEXT; }

/* The process's file is named for what it holds, so that a rename changes that in one step. */
static void account(size_t bytes) {
	static char old[PATH_MAX];
	char name[64], path[PATH_MAX];
	snprintf(name, sizeof name, "client-%d-%d-%llu", getpid(), card_in_use, allocated += bytes);
	if (rename(old, path_of(name, path))) close(creat(path, 0644));
	strcpy(old, path);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
	card_in_use = visible[device];
	*context = (CUcontext)&card_in_use;
	account(100 << 20);
	return 0;
}

/* Only small buffers have real memory behind them. */
#define LARGEST_REAL (1 << 20)

CUresult cuMemAlloc_v2(CUdeviceptr *memory, size_t bytes) {
	if (!current) return INVALID_CONTEXT;
	*memory = (CUdeviceptr)malloc(bytes > LARGEST_REAL ? 1 : bytes);
	account(bytes);
	return 0;
}

CUresult cuMemsetD32_v2(CUdeviceptr memory, unsigned value, size_t words) {
	for (size_t i = 0; i < words && 4 * words <= LARGEST_REAL; i++) ((unsigned *)memory)[i] = value;
	return current ? 0 : INVALID_CONTEXT;
}

CUresult cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t bytes) { memcpy(to, (void *)from, bytes); return current ? 0 : INVALID_CONTEXT; }

/* It does not run the PTX, but takes the generator's constants and the kernel's name from it. */
static unsigned multiplier, increment;
static char entry[64];

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
	const char *step = strstr(image, "mad.lo.u32 %value"), *head = strstr(image, ".entry");
	*module = (CUmodule)entry;
	return step && head && sscanf(step, "mad.lo.u32 %%value, %%value, %u, %u", &multiplier, &increment) == 2 && sscanf(head, ".entry %63[a-z]", entry) == 1 ? 0 : INVALID_PTX;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
	*function = (CUfunction)module;
	return strcmp(name, entry) ? NOT_FOUND : 0;
}

CUresult cuLaunchKernel(CUfunction function, unsigned gridX, unsigned gridY, unsigned gridZ, unsigned blockX, unsigned blockY, unsigned blockZ,
	unsigned sharedBytes, CUstream stream, void **parameters, void **extra) {
	if (!function || gridY * gridZ * blockY * blockZ != 1 || blockX > 1024 || extra) return INVALID_VALUE;
	unsigned *results = (unsigned *)*(CUdeviceptr *)parameters[0], steps = *(unsigned *)parameters[1];
	/* The steps are linear, so the first two threads give all the others. */
	unsigned first = 0, second = 1;
	while (steps--) first = first * multiplier + increment, second = second * multiplier + increment;
	for (unsigned i = 0; i < gridX * blockX; i++) results[i] = first + i * (second - first);
	results[7] += setting("wrong-results");
	return current ? 0 : INVALID_CONTEXT;
}
