/* What the fake libcuda and libnvidia-ml share. Their state is in files, in the folder that they were loaded from:
 * a file for each process with a context, and the settings by which a test breaks them. */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#define CARDS 2
#define MAX_CLIENTS 16

/* No real card has these, so a test on a machine with GPUs reaches none of them. */
static int minor_of(int card) { return 241 - card; }

static char *path_of(const char *name, char path[PATH_MAX]) {
	Dl_info library;
	dladdr(minor_of, &library);
	snprintf(path, PATH_MAX, "%.*s/%s", (int)(strrchr(library.dli_fname, '/') - library.dli_fname), library.dli_fname, name);
	return path;
}

/* The number in a file, or 0 if there is none. */
static int setting(const char *name) {
	char path[PATH_MAX];
	int value = 0;
	FILE *file = fopen(path_of(name, path), "r");
	if (file && fscanf(file, "%d", &value) != 1) value = 0;
	if (file) fclose(file);
	return value;
}

struct client { int pid, card; unsigned long long bytes; };

static unsigned clients_of(int card, struct client clients[MAX_CLIENTS]) {
	char path[PATH_MAX];
	unsigned count = 0;
	DIR *folder = opendir(path_of("", path));
	for (struct dirent *entry; folder && count < MAX_CLIENTS && (entry = readdir(folder));) {
		struct client found;
		if (sscanf(entry->d_name, "client-%d-%d-%llu", &found.pid, &found.card, &found.bytes) == 3 && found.card == card &&
			(kill(found.pid, 0) == 0 || errno == EPERM))
			clients[count++] = found;
	}
	if (folder) closedir(folder);
	return count;
}
