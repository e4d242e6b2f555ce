//go:build cgo

// The SQL function that filters out superseded rows: see alive.go.

#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

// These are of DuckDB's C interface.
uint64_t duckdb_data_chunk_get_size(void *chunk);
void *duckdb_data_chunk_get_vector(void *chunk, uint64_t column);
void *duckdb_vector_get_data(void *vector);

// The lock is there because DuckDB's threads may still work on a statement whose result was closed.
static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
// The bitmap of file i is the bytes of bits from starts[i] up to starts[i+1].
static uint8_t *bits;
static uint64_t *starts, file_count;

// It takes over the memory of both arrays.
void frazil_set_superseded(uint8_t *new_bits, uint64_t *new_starts, uint64_t files) {
	pthread_rwlock_wrlock(&lock);
	free(bits);
	free(starts);
	bits = new_bits;
	starts = new_starts;
	file_count = files;
	pthread_rwlock_unlock(&lock);
}

// Returns a byte for each of the bits, lowest first, which is 1 if the bit is clear. It assumes little-endian order.
static uint64_t spread_clear(uint8_t eight) {
	const uint64_t ones = 0x0101010101010101, diagonal = 0x8040201008040201;
	return (((uint8_t)~eight * ones & diagonal) + 0x7f * ones) >> 7 & ones;
}

// Returns how many rows it has answered for: nearly all if they follow one another in one file, and else none.
static uint64_t answer_run(const uint64_t *files, const uint64_t *rows, uint64_t count, uint8_t *alive) {
	uint64_t file = files[0], first = rows[0], last = rows[count - 1];
	if (file >= file_count || first % 8 != 0 || last < first || last - first != count - 1 ||
	    last / 8 >= starts[file + 1] - starts[file]) {
		return 0;
	}
	uint64_t differences = 0;
	for (uint64_t i = 0; i < count; i++) {
		differences |= (files[i] ^ file) | (rows[i] ^ (first + i));
	}
	if (differences != 0) {
		return 0;
	}
	const uint8_t *bitmap = bits + starts[file] + first / 8;
	for (uint64_t i = 0; i < count / 8; i++) {
		uint64_t eight = spread_clear(bitmap[i]);
		memcpy(alive + 8 * i, &eight, 8);
	}
	return count / 8 * 8;
}

// It checks its arguments, because a query may call it with any numbers.
void frazil_alive(void *info, void *input, void *output) {
	uint64_t count = duckdb_data_chunk_get_size(input);
	const uint64_t *files = duckdb_vector_get_data(duckdb_data_chunk_get_vector(input, 0));
	const uint64_t *rows = duckdb_vector_get_data(duckdb_data_chunk_get_vector(input, 1));
	uint8_t *alive = duckdb_vector_get_data(output);
	pthread_rwlock_rdlock(&lock);
	for (uint64_t i = count > 0 ? answer_run(files, rows, count, alive) : 0; i < count;) {
		uint64_t file = files[i], bytes = 0;
		const uint8_t *bitmap = NULL;
		if (file < file_count) {
			bitmap = bits + starts[file];
			bytes = starts[file + 1] - starts[file];
		}
		for (; i < count && files[i] == file; i++) {
			uint64_t row = rows[i];
			alive[i] = row / 8 >= bytes || !(bitmap[row / 8] >> (row % 8) & 1);
		}
	}
	pthread_rwlock_unlock(&lock);
}
