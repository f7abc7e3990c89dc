// Each rank passes a number to the next through Slurm's own client of PMI-2.
#include <slurm/pmi2.h>
#include <stdio.h>

int main(void) {
	int spawned, size, rank, application, length, found;
	char key[32], value[64], mapping[256];
	if (PMI2_Init(&spawned, &size, &rank, &application)) {
		return 1;
	}
	sprintf(key, "rank;%d", rank);
	sprintf(value, "%d;=", rank * rank);
	if (PMI2_KVS_Put(key, value) || PMI2_KVS_Fence()) {
		return 2;
	}
	sprintf(key, "rank;%d", (rank + 1) % size);
	if (PMI2_KVS_Get(NULL, PMI2_ID_NULL, key, value, sizeof value, &length) || PMI2_Info_GetJobAttr("PMI_process_mapping", mapping, sizeof mapping, &found) || !found) {
		return 3;
	}
	printf("%d of %d got %s in %s\n", rank, size, value, mapping);
	return PMI2_Finalize();
}
