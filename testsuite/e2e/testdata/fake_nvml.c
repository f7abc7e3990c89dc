/* A libnvidia-ml with two cards, for the real loader. It is built in several kinds:
 *   OLD         lacks every symbol that the adapter must guard
 *   NEW         has them, and a third card that the caller may not use
 *   NOT_LOADED  has no kernel module, and prints a warning as NVIDIA's stub does
 *   MISMATCH    was upgraded under a loaded module
 *   WORKING     is NEW, and also lists and meters the processes that use fake_cuda.c
 *   BROKEN      lacks a symbol that every driver has, which kills its caller */
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#ifdef WORKING
#define NEW
#endif
#include "fake_driver.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include "nvml.h"

#define MIB (1ULL << 20)
static char cards[2];
static int number(nvmlDevice_t device) { char *card; memcpy(&card, &device, sizeof card); return card - cards; }

nvmlReturn_t nvmlInit_v2(void) {
#if defined NOT_LOADED
	puts("WARNING: this is a stub");
	fflush(stdout);
	return NVML_ERROR_DRIVER_NOT_LOADED;
#elif defined MISMATCH
	return NVML_ERROR_LIB_RM_VERSION_MISMATCH;
#else
	return NVML_SUCCESS;
#endif
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count) {
#ifdef NEW
	*count = 3;
#else
	*count = 2;
#endif
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device) {
	char *card = cards + index;
	if (index > 1) return NVML_ERROR_NO_PERMISSION;
	memcpy(device, &card, sizeof card);
	return NVML_SUCCESS;
}

#ifndef BROKEN
nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned size) { snprintf(uuid, size, "GPU-00000000-0000-0000-0000-00000000000%d", number(device)); return NVML_SUCCESS; }
#endif
nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned size) { snprintf(name, size, "Tesla P100-PCIE-16GB"); return NVML_SUCCESS; }
nvmlReturn_t nvmlDeviceGetMinorNumber(nvmlDevice_t device, unsigned *minor) { *minor = minor_of(number(device)); return NVML_SUCCESS; }
nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t *pci) { pci->domain = 0xfa; pci->bus = 0x3b + number(device); return NVML_SUCCESS; }
nvmlReturn_t nvmlDeviceGetTopologyCommonAncestor(nvmlDevice_t a, nvmlDevice_t b, nvmlGpuTopologyLevel_t *level) { *level = NVML_TOPOLOGY_SINGLE; return NVML_SUCCESS; }

#ifndef NEW
nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory) { memory->total = 16280 * MIB; return NVML_SUCCESS; }
nvmlReturn_t nvmlDeviceGetComputeRunningProcesses(nvmlDevice_t device, unsigned *count, nvmlProcessInfo_v1_t *infos) { *count = 0; return NVML_SUCCESS; }
#else
nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory) { memory->total = 16384 * MIB; memory->reserved = 108 * MIB; return NVML_SUCCESS; }
nvmlReturn_t nvmlDeviceGetArchitecture(nvmlDevice_t device, nvmlDeviceArchitecture_t *arch) { *arch = NVML_DEVICE_ARCH_PASCAL; return NVML_SUCCESS; }
nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned *current, unsigned *pending) { return NVML_ERROR_NOT_SUPPORTED; }
nvmlReturn_t nvmlDeviceGetNvLinkState(nvmlDevice_t device, unsigned link, nvmlEnableState_t *state) { return NVML_ERROR_NOT_SUPPORTED; }
nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned size) { snprintf(version, size, "580.65.06"); return NVML_SUCCESS; }

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned *count, nvmlProcessInfo_t *infos) {
	struct client clients[MAX_CLIENTS];
	unsigned room = *count;
	*count = clients_of(number(device), clients);
	if (*count > room) return NVML_ERROR_INSUFFICIENT_SIZE;
	for (unsigned i = 0; i < *count; i++) infos[i] = (nvmlProcessInfo_t){clients[i].pid, clients[i].bytes, -1, -1};
	return NVML_SUCCESS;
}

#ifdef WORKING
nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *rates) {
	struct client clients[MAX_CLIENTS];
	rates->gpu = rates->memory = clients_of(number(device), clients) && !setting("idle-meter") ? 97 : 0;
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensor, unsigned *degrees) { *degrees = 41; return NVML_SUCCESS; }
#endif

/* Lists the pid in a file for as long as the file is there, as a driver lists a process that is stuck. */
nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses_v3(nvmlDevice_t device, unsigned *count, nvmlProcessInfo_t *infos) {
	const char *path = getenv("FAKE_NVML_PID_FILE");
	FILE *file = path ? fopen(path, "r") : NULL;
	*count = file && fscanf(file, "%u", &infos->pid) == 1;
	infos->usedGpuMemory = -1;
	if (file) fclose(file);
	return NVML_SUCCESS;
}
#endif
