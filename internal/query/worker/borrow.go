package worker

import (
	"encoding/binary"
	"errors"
	"net"
	"os"
	"slices"
	"sync"
)

// errNotLent is all that a worker learns of a file that it cannot read.
var errNotLent = errors.New("the gateway did not give the file")

// Lender is the gateway, as a worker that wants files sees it. It is safe for concurrent use.
type Lender struct {
	requests *net.UnixConn
	// aheadBytes bounds what each open file keeps of the ranges that it has fetched.
	aheadBytes int64
}

// Connect returns the lender of a process that is a worker.
func Connect(s Settings) (*Lender, error) {
	const least, most, forAllThreads = 2 << 20, 32 << 20, 16 << 20
	requests, err := socketOf(os.NewFile(filesDescriptor, "files"))
	perThread := (forAllThreads + s.MemoryBytes/8) / int64(s.Threads)
	return &Lender{requests, min(max(perThread, least), most)}, err
}

// File is a chunk that a worker has open. It is safe for concurrent use.
type File struct {
	size, aheadBytes int64
	socket           *net.UnixConn

	mu         sync.Mutex
	local      *os.File // nil while the gateway sends ranges
	blockBytes int64
	windows    []window // the last was used last
	message    []byte
}

// window is a range that was fetched. DuckDB reads each column a page at a time,
// so a file has a window for each, which grows as it moves on.
type window struct {
	offset int64
	bytes  []byte
	// read counts the bytes that were read from it.
	read int
}

func (w window) end() int64 { return w.offset + int64(len(w.bytes)) }

// Open opens a file of the query that is running.
func (l *Lender) Open(name string, size int64) (*File, error) {
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	f := &File{size: size, aheadBytes: l.aheadBytes, socket: ours}
	err = errors.Join(sendWithFile(l.requests, []byte(name), theirs), theirs.Close())
	var answer []byte
	if err == nil {
		answer, f.local, err = receive(ours, make([]byte, 1+8))
	}
	switch {
	case f.local != nil:
	case err == nil && len(answer) == 1+8 && answer[0] == messageRemote:
		f.blockBytes = int64(binary.BigEndian.Uint64(answer[1:]))
		f.message = make([]byte, 1+maxMessageBytes)
	default:
		return nil, errors.Join(errNotLent, err, ours.Close())
	}
	return f, nil
}

// Size returns the file's length.
func (f *File) Size() int64 { return f.size }

// Read fills p from the offset on, or as much of p as the file has.
func (f *File) Read(p []byte, offset int64) (int, error) {
	p = p[:max(min(int64(len(p)), f.size-offset), 0)]
	f.mu.Lock()
	filled, err := f.readRemoteLocked(p, offset)
	local := f.local
	f.mu.Unlock()
	if err == nil && filled < len(p) {
		_, err = local.ReadAt(p[filled:], offset+int64(filled))
	}
	return len(p), err
}

// readRemoteLocked fills p, or stops early once the file is local.
func (f *File) readRemoteLocked(p []byte, offset int64) (filled int, err error) {
	for filled < len(p) && f.local == nil {
		at := offset + int64(filled)
		found := slices.IndexFunc(f.windows, func(w window) bool { return w.offset <= at && at < w.end() })
		if found < 0 {
			if err := f.fetchLocked(at, int64(len(p)-filled)); err != nil {
				return filled, err
			}
			continue
		}
		w := f.windows[found]
		n := copy(p[filled:], w.bytes[at-w.offset:])
		filled += n
		w.read += n
		f.windows = append(slices.Delete(f.windows, found, found+1), w)
	}
	return filled, nil
}

// fetchLocked adds a window that holds the offset, unless the gateway hands over the whole file.
func (f *File) fetchLocked(offset, wanted int64) error {
	const growth, windowsAtFullSize = 4, 8
	start := offset / f.blockBytes * f.blockBytes
	length := offset + wanted - start
	if at := slices.IndexFunc(f.windows, func(w window) bool { return w.end() == start }); at >= 0 {
		before := f.windows[at]
		length = max(length, growth*int64(len(before.bytes)))
		if before.read >= len(before.bytes) { // or else it has some of another column, which is still to be read
			f.windows = slices.Delete(f.windows, at, at+1)
		}
	}
	length = min(length, f.aheadBytes/windowsAtFullSize)
	end := min((start+length+f.blockBytes-1)/f.blockBytes*f.blockBytes, f.size)
	held := int64(0)
	for _, w := range f.windows {
		held += int64(len(w.bytes))
		if w.offset > start {
			end = min(end, w.offset)
		}
	}
	for len(f.windows) > 0 && held+end-start > f.aheadBytes {
		held -= int64(len(f.windows[0].bytes))
		f.windows = slices.Delete(f.windows, 0, 1)
	}
	return f.requestLocked(start, end-start)
}

func (f *File) requestLocked(offset, length int64) error {
	request := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(offset)), uint64(length))
	if _, err := f.socket.Write(request); err != nil {
		return err
	}
	bytes := make([]byte, 0, length)
	for int64(len(bytes)) < length {
		message, local, err := receive(f.socket, f.message)
		if local != nil {
			f.local = local
			f.windows = nil
			return nil
		}
		if err != nil || len(message) == 0 || message[0] != messageBytes {
			return errors.Join(errNotLent, err)
		}
		bytes = append(bytes, message[1:]...)
	}
	f.windows = append(f.windows, window{offset: offset, bytes: bytes})
	return nil
}

// Close tells the gateway that the file is no longer in use.
func (f *File) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.local != nil {
		_ = f.local.Close()
	}
	_ = f.socket.Close()
}
