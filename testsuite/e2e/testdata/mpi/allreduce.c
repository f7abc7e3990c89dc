// Each rank prints the sum of all ranks, and what it sees of its node. With "hang" it then waits, and with "abort" the last gives up.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int count, char **args) {
	int rank, size, sum;
	char host[65];
	MPI_Init(&count, &args);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	gethostname(host, sizeof host);
	printf("rank %d of %d sum %d on %s as %s with %s and %s pid %d\n", rank, size, sum, host, getenv("TESSEL_NODE"), getenv("TESSEL_GPU_UUIDS"), getenv("OWN"), getpid());
	fflush(stdout);
	if (count > 1 && rank == size - 1 && !strcmp(args[1], "abort")) {
		MPI_Abort(MPI_COMM_WORLD, 42);
	}
	while (count > 1) {
		pause();
	}
	return MPI_Finalize();
}
