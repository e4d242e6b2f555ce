//go:build cgo

// The linker sends the calls of these functions here: see files_linux.go.
// Each passes on a call that is not about a chunk.

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "_cgo_export.h"

int __real_open(const char *path, int flags, ...);
int __real_access(const char *path, int mode);
int __real___xstat(int version, const char *path, struct stat *status);
int __real___fxstat(int version, int fd, struct stat *status);
ssize_t __real_pread(int fd, void *buffer, size_t count, off_t offset);
ssize_t __real_pwrite(int fd, const void *buffer, size_t count, off_t offset);
int __real_close(int fd);
char *__real_realpath(const char *path, char *resolved);

// It stays zero in the gateway, which is the same program.
static int borrowing;

void frazil_start_borrowing(void) { borrowing = 1; }

// DuckDB asks for a file's size before each read, and reads twice for each page. So what is known
// about the usual descriptors is kept here, and a local chunk is read with no call into Go.
static struct {
	_Atomic int64_t size; // zero unless it is a chunk
	atomic_bool is_local;
} chunks[FRAZIL_TRACKED_FILES];

static bool is_tracked(int fd) { return fd >= 0 && fd < FRAZIL_TRACKED_FILES; }

void frazil_track(int fd, int64_t size, bool is_local) {
	if (is_tracked(fd)) {
		chunks[fd].size = size;
		chunks[fd].is_local = is_local;
	}
}

static bool may_be_lent(int fd) {
	return borrowing && (!is_tracked(fd) || (chunks[fd].size > 0 && !chunks[fd].is_local));
}

static int fail(int code) {
	errno = code;
	return -1;
}

// The time is fixed and long past, because the bytes under a name never change.
// So DuckDB trusts the footers that it has cached.
static int describe(int64_t size, struct stat *status) {
	memset(status, 0, sizeof *status);
	status->st_mode = S_IFREG | S_IRUSR;
	status->st_nlink = 1;
	status->st_size = size;
	status->st_mtime = 1;
	return 0;
}

static int64_t size_of_path(const char *path) { return borrowing ? frazilSizeOfPath((char *)path) : FRAZIL_NOT_LENT; }

int __wrap_access(const char *path, int mode) {
	return size_of_path(path) == FRAZIL_NOT_LENT ? __real_access(path, mode) : 0;
}

// DuckDB resolves each chunk's name several times in a query, to check that it may read the file. The folder of
// those names does not exist, so it would ask the system about each parent, and then keep the path as it is.
char *__wrap_realpath(const char *path, char *resolved) {
	static const char folder[] = "/proc/files/"; // worker.Files, within the directory of a worker that borrows
	if (borrowing && resolved != NULL && strncmp(path, folder, strlen(folder)) == 0 && strlen(path) < PATH_MAX) {
		const char *name = path + strlen(folder);
		if (name[0] != '\0' && name[0] != '.' && strchr(name, '/') == NULL) {
			return strcpy(resolved, path);
		}
	}
	return __real_realpath(path, resolved);
}

int __wrap___xstat(int version, const char *path, struct stat *status) {
	int64_t size = size_of_path(path);
	return size == FRAZIL_NOT_LENT ? __real___xstat(version, path, status) : describe(size, status);
}

int __wrap___fxstat(int version, int fd, struct stat *status) {
	if (is_tracked(fd) && chunks[fd].size > 0) {
		return describe(chunks[fd].size, status);
	}
	int64_t size = may_be_lent(fd) ? frazilSizeOfFile(fd) : FRAZIL_NOT_LENT;
	return size == FRAZIL_NOT_LENT ? __real___fxstat(version, fd, status) : describe(size, status);
}

int __wrap_open(const char *path, int flags, ...) {
	int64_t fd = borrowing ? frazilOpen((char *)path) : FRAZIL_NOT_LENT;
	if (fd != FRAZIL_NOT_LENT) {
		return fd == FRAZIL_FAILED ? fail(EIO) : fd;
	}
	mode_t mode = 0;
	if (flags & O_CREAT) {
		va_list rest;
		va_start(rest, flags);
		mode = va_arg(rest, mode_t);
		va_end(rest);
	}
	return __real_open(path, flags, mode);
}

ssize_t __wrap_pread(int fd, void *buffer, size_t count, off_t offset) {
	int64_t n = may_be_lent(fd) ? frazilRead(fd, buffer, count, offset) : FRAZIL_NOT_LENT;
	if (n == FRAZIL_NOT_LENT) {
		return __real_pread(fd, buffer, count, offset);
	}
	return n == FRAZIL_FAILED ? fail(EIO) : n;
}

// DuckDB writes only what it spills.
ssize_t __wrap_pwrite(int fd, const void *buffer, size_t count, off_t offset) {
	return borrowing && !frazilMaySpill(count) ? fail(ENOSPC) : __real_pwrite(fd, buffer, count, offset);
}

int __wrap_close(int fd) {
	if (may_be_lent(fd)) {
		frazilForget(fd);
	}
	frazil_track(fd, 0, false);
	return __real_close(fd);
}
