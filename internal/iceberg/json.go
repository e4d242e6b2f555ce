package iceberg

import (
	"fmt"
	"strconv"
	"unicode/utf8"
)

// Metadata is built by appending, because every loadTable request renders up to
// a thousand snapshots. Each key below is literal JSON, with the punctuation around it.

func appendInt[N ~int | ~int64 | ~uint64](dst []byte, key string, n N) []byte {
	return strconv.AppendInt(append(dst, key...), int64(n), 10)
}

func appendString(dst []byte, key, s string) []byte { return appendQuoted(append(dst, key...), s) }

// appendQuoted appends s as a JSON string. What is not UTF-8 becomes U+FFFD.
func appendQuoted(dst []byte, s string) []byte {
	dst = append(dst, '"')
	for _, r := range s {
		switch {
		case r == '"' || r == '\\':
			dst = append(dst, '\\', byte(r))
		case r < ' ':
			dst = fmt.Appendf(dst, `\u%04x`, r)
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
	return append(dst, '"')
}

// appendArray appends the items as a JSON array.
func appendArray[T any](dst []byte, key string, items []T, appendItem func([]byte, T) []byte) []byte {
	dst = append(append(dst, key...), '[')
	for i, item := range items {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = appendItem(dst, item)
	}
	return append(dst, ']')
}
