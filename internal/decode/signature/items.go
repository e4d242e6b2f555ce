package signature

// MessagePack and CBOR have no magic. Data is taken for one of them if it is exactly one map whose
// first key is text. Both write each item as a head, and then its bytes or the items within it.

// item is what a head says.
type item struct {
	// size is the bytes of the head and of any contents that are not items, and inner counts the items within.
	size, inner   uint64
	isMap, isText bool
	// opens is set for a CBOR item of unstated length, and closes for the mark that ends one.
	opens, closes bool
}

// isMap reads data with head, which returns an item of size 0 for bytes that start none.
func isMap(data []byte, head func([]byte) item) bool {
	var (
		pending uint64 = 1
		open    int    // Within an item of unstated length, items are not counted.
	)
	for i := 0; len(data) > 0; i++ {
		next, left := head(data), uint64(len(data))
		if next.size == 0 || next.size > left || next.inner > left || pending == 0 && open == 0 ||
			i == 0 && (!next.isMap || next.size == left) || i == 1 && !next.isText || next.closes && open == 0 {
			return false
		}
		if open == 0 {
			pending = pending - 1 + next.inner
		}
		if next.opens {
			open++
		} else if next.closes {
			open--
		}
		data = data[next.size:]
	}
	return pending == 0 && open == 0
}

// number reads so many big-endian bytes after the first of data. It stays far from overflow.
func number(data []byte, width uint64) (n uint64) {
	const most = 1 << 40
	for _, c := range data[1:min(1+width, uint64(len(data)))] {
		n = min(n<<8|uint64(c), most)
	}
	return n
}

func messagePackItem(data []byte) item {
	// withLength is an item whose length has so many bytes, and is followed by extra ones.
	withLength := func(width, extra uint64) item { return item{size: 1 + width + extra + number(data, width)} }
	switch c := uint64(data[0]); {
	case c <= 0x7f, c >= 0xe0, c == 0xc0, c == 0xc2, c == 0xc3: // small integers, nil and booleans
		return item{size: 1}
	case c <= 0x8f:
		return item{size: 1, inner: 2 * (c - 0x80), isMap: true}
	case c <= 0x9f: // short arrays
		return item{size: 1, inner: c - 0x90}
	case c <= 0xbf:
		return item{size: 1 + c - 0xa0, isText: true}
	case c == 0xc1:
		return item{}
	case c <= 0xc6: // binary
		return withLength(1<<(c-0xc4), 0)
	case c <= 0xc9: // extensions
		return withLength(1<<(c-0xc7), 1)
	case c <= 0xd3: // floats and integers
		return item{size: 1 + 1<<(c%4)}
	case c <= 0xd8: // extensions of fixed sizes
		return item{size: 2 + 1<<(c-0xd4)}
	case c <= 0xdb:
		return item{size: withLength(1<<(c-0xd9), 0).size, isText: true}
	case c <= 0xdd: // arrays
		width := uint64(2) << (c - 0xdc)
		return item{size: 1 + width, inner: number(data, width)}
	default:
		width := uint64(2) << (c - 0xde)
		return item{size: 1 + width, inner: 2 * number(data, width), isMap: true}
	}
}

func cborItem(data []byte) item {
	const (
		binaryType, textType, arrayType, mapType, tagType, simpleType = 2, 3, 4, 5, 6, 7
		oneByte, eightBytes, unstated                                 = 24, 27, 31
	)
	major, argument := data[0]>>5, uint64(data[0]&0x1f)
	it := item{size: 1, isMap: major == mapType, isText: major == textType}
	switch {
	case argument == unstated:
		it.opens, it.closes = major != simpleType, major == simpleType
		return it
	case argument > eightBytes:
		return item{}
	case argument >= oneByte:
		width := uint64(1) << (argument - oneByte)
		it.size, argument = 1+width, number(data, width)
	}
	switch major {
	case binaryType, textType:
		it.size += argument
	case arrayType:
		it.inner = argument
	case mapType:
		it.inner = 2 * argument
	case tagType:
		it.inner = 1
	}
	return it
}
