//go:build cgo

// The linker sends DuckDB's calls of its Snappy decoder here: see snappy_linux.go.

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

// A step reads and writes up to this far ahead, so the last bytes of a block take the slow way.
enum { READ_AHEAD = 16, WRITE_AHEAD = 72 };

// The low bits of an element's first byte give its kind.
enum { LITERAL, SHORT_COPY, COPY, LONG_COPY };

struct block {
	const uint8_t *in, *in_end;
	uint8_t *start, *out, *out_end;
};

// Linux on amd64 and arm64 is little-endian, as Snappy is.
static uint64_t load(const uint8_t *from) {
	uint64_t value;
	memcpy(&value, from, sizeof value);
	return value;
}

static void store(uint8_t *to, uint64_t value) { memcpy(to, &value, sizeof value); }

// Decodes pairs of elements for as long as each gives whole values of 8 bytes: a literal of the first one's low
// bytes, and a copy of the rest. It stores each value at once. A general decoder stores the two parts
// one by one, and the processor then stalls when the next copy reads across them.
static void decode_pairs(struct block *b) {
	const uint8_t *in = b->in, *in_end = b->in_end, *start = b->start;
	uint8_t *out = b->out, *out_end = b->out_end;
	if (out - start < 8) {
		return;
	}
	uint64_t value = load(out - 8);
	while (in_end - in >= READ_AHEAD && out_end - out >= WRITE_AHEAD) {
		if ((in[0] & ~(3 << 2)) != LITERAL) { // of 1 to 4 bytes
			break;
		}
		size_t own = (in[0] >> 2) + 1;
		uint64_t pair = load(in + 1), copy = pair >> (8 * own), copied_bits = UINT64_MAX << (8 * own);
		if ((copy & 0xffff) == (8 << 8 | (8 - own - 4) << 2 | SHORT_COPY)) { // of the value before, as most are
			// While the pairs keep their shape, the next one's place need not wait for this one's bytes.
			uint64_t word = load(in), shape_bits = 0xff | (uint64_t)0xffff << (8 + 8 * own), shape = word & shape_bits;
			do {
				value = (value & copied_bits) | (word >> 8 & ~copied_bits);
				store(out, value);
				in += 1 + own + 2;
				out += 8;
				word = load(in);
			} while ((word & shape_bits) == shape && in_end - in >= READ_AHEAD && out_end - out >= WRITE_AHEAD);
			continue;
		}
		size_t kind = copy & 3, length, offset;
		if (kind == SHORT_COPY) {
			length = own + (copy >> 2 & 7) + 4;
			offset = (copy & 0xe0) << 3 | (copy >> 8 & 0xff);
		} else if (kind == COPY) {
			length = own + (copy >> 2 & 63) + 1;
			offset = copy >> 8 & 0xffff;
		} else {
			break;
		}
		if (length % 8 != 0 || offset < 8 || offset > (size_t)(out - start)) {
			break;
		}
		value = (load(out - offset) & copied_bits) | (pair & ~copied_bits);
		store(out, value);
		for (size_t at = 8; at < length; at += 8) {
			value = load(out + at - offset);
			store(out + at, value);
		}
		in += 1 + own + 1 + kind; // the kind is also how many bytes follow the copy's first
		out += length;
	}
	b->in = in;
	b->out = out;
}

// Decodes one element of any kind. It returns false if that is not valid.
static bool decode_element(struct block *b) {
	static const size_t offset_bytes[] = {[SHORT_COPY] = 1, [COPY] = 2, [LONG_COPY] = 4};
	size_t tag = *b->in++, kind = tag & 3, length = (tag >> 2) + 1;
	size_t extra = kind == LITERAL && length > 60 ? length - 60 : offset_bytes[kind];
	if (extra > (size_t)(b->in_end - b->in)) {
		return false;
	}
	size_t number = 0;
	for (size_t i = 0; i < extra; i++) {
		number |= (size_t)*b->in++ << (8 * i);
	}
	if (kind == LITERAL && extra > 0) {
		length = number + 1;
	} else if (kind == SHORT_COPY) {
		length = (tag >> 2 & 7) + 4;
		number |= tag >> 5 << 8;
	}
	if (length > (size_t)(b->out_end - b->out)) {
		return false;
	}
	if (kind == LITERAL) {
		if (length > (size_t)(b->in_end - b->in)) {
			return false;
		}
		memcpy(b->out, b->in, length);
		b->in += length;
	} else {
		if (number == 0 || number > (size_t)(b->out - b->start)) {
			return false;
		}
		const uint8_t *from = b->out - number;
		for (size_t i = 0; i < length; i++) {
			b->out[i] = from[i];
		}
	}
	b->out += length;
	return true;
}

// Decodes a block into memory of the length that the block states. It gives up, and returns
// false, on a block that is not valid or that has too few pairs for this to be the quicker way.
bool frazil_decode_longs(const uint8_t *block, size_t size, uint8_t *to) {
	enum { FREE_ELEMENTS = 32, BYTES_PER_ELEMENT = 48, LENGTH_BITS = 28 };
	struct block b = {.in = block, .in_end = block + size, .start = to, .out = to};
	size_t length = 0;
	for (int shift = 0, more = true; more; shift += 7) {
		if (b.in == b.in_end || shift == LENGTH_BITS) {
			return false;
		}
		length |= (size_t)(*b.in & 0x7f) << shift;
		more = *b.in++ & 0x80;
	}
	b.out_end = to + length;
	for (size_t elements = 0; b.in < b.in_end; elements++) {
		if (elements > FREE_ELEMENTS + (size_t)(b.out - to) / BYTES_PER_ELEMENT || !decode_element(&b)) {
			return false;
		}
		decode_pairs(&b);
	}
	return b.out == b.out_end;
}

// This is duckdb_snappy::RawUncompress. Its caller has compared the block's stated length with the memory's.
bool __real__ZN13duckdb_snappy13RawUncompressEPKcmPc(const uint8_t *block, size_t size, uint8_t *to);

bool __wrap__ZN13duckdb_snappy13RawUncompressEPKcmPc(const uint8_t *block, size_t size, uint8_t *to) {
	return frazil_decode_longs(block, size, to) || __real__ZN13duckdb_snappy13RawUncompressEPKcmPc(block, size, to);
}
