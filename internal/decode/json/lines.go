package json

import "bytes"

// CutLine separates the first of several values from the rest. Two values must have a line break between them
// unless both are objects, so that text such as "1 2" is not taken for two values. A value may span lines.
//
// If no value follows in that way, first is all of data and rest is nil. As with Skip, neither is
// known to be JSON until it has been decoded.
func CutLine(data []byte) (first, rest []byte) {
	start := Start(data)
	length, err := Skip(data[start:])
	if err != nil {
		return data, nil
	}
	end := start + length
	afterSpace := skipSpace(data, end)
	next := afterSpace + Start(data[afterSpace:])
	switch {
	case next == len(data):
		return data, nil
	case bytes.ContainsAny(data[end:next], "\r\n"), data[start] == '{' && data[next] == '{':
		return data[:end], data[next:]
	default:
		return data, nil
	}
}
