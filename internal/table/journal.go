package table

import (
	"bufio"
	"fmt"
	"io"

	"github.com/frazil-io/frazil/internal/table/chunk"
	"github.com/frazil-io/frazil/internal/table/chunkstore"
)

// journal stores a table's commits since its last checkpoint, each with the bytes of its
// small chunks. A commit is one append to a file, which the store's write-ahead log makes durable.
type journal struct {
	dir directory
	// path is the file that the next commit is appended to, or empty if that commit begins a new one.
	path string
	// size is where the last commit in that file ends.
	size int64
	// earlier has the paths of the other files with commits since the last checkpoint.
	earlier []string
	// bytes counts what all of those files hold.
	bytes int64
}

// append makes a commit durable. small has the bytes of those of its chunks that
// have no file of their own, and the files of the others have been synced.
func (j *journal) append(c *commit, parent *Header, small map[uint64][]byte) error {
	var attachment []byte
	hasFiles := false
	c.attached = nil
	for _, added := range c.chunks() {
		if contents, ok := small[added.ID]; ok {
			c.attached = append(c.attached, added.ID)
			attachment = append(attachment, contents...)
		} else {
			hasFiles = true
		}
	}
	packed, err := encodeCommit(c, parent.Schema)
	if err != nil {
		return err
	}
	switch {
	case j.path == "":
		err = j.begin(number(c.header.ID))
	case hasFiles: // a crash must not keep the commit and lose the names of its chunks
		err = j.dir.fs.SyncDir(j.dir.path)
	}
	if err != nil {
		return err
	}
	frame := appendFrame(nil, packed, attachment)
	if err := j.dir.wal.Append(j.path, j.size, frame); err != nil {
		return err
	}
	c.attachedAt = chunkstore.Section{Path: j.path, Offset: j.size + framePrefixBytes}
	j.size += int64(len(frame))
	j.bytes += int64(len(frame))
	return nil
}

// begin makes an empty file for the commits from number n on, and syncs the directory.
func (j *journal) begin(n uint64) error {
	path := j.dir.numberedPath(n, journalSuffix)
	file, err := j.dir.fs.Create(path)
	if err == nil {
		err = file.Close()
	}
	if err == nil {
		err = j.dir.fs.SyncDir(j.dir.path)
	}
	if err == nil {
		j.path = path
	}
	return err
}

// cut lets the next commit begin a new file, so that a checkpoint can replace all
// the files with commits so far. It returns how many those are, and how much they hold.
func (j *journal) cut() (files int, bytes int64) {
	if j.size > 0 {
		j.earlier = append(j.earlier, j.path)
		j.path = ""
		j.size = 0
	}
	return len(j.earlier), j.bytes
}

// release returns the paths of the files that cut counted, now that a checkpoint has replaced them.
func (j *journal) release(files int, bytes int64) []string {
	paths := j.earlier[:files:files]
	j.earlier = j.earlier[files:]
	j.bytes -= bytes
	return paths
}

// replay gives the commits in a file to publish, and makes that file the one to append to. The file must begin with
// the commit after head. end is the number that the next file begins with. If this file has it too, that one failed.
func (j *journal) replay(path string, head *Header, end uint64, publish func(*commit)) error {
	if want := j.dir.numberedPath(number(head.ID)+1, journalSuffix); path != want {
		return fmt.Errorf("%s: %w: the file with commit %d, which comes before it, is missing or cut short",
			path, chunk.ErrDamaged, number(head.ID)+1)
	}
	file, err := j.dir.fs.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	size, err := replayFrames(file, path, head, end, publish)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	j.cut()
	j.path = path
	j.size = size
	j.bytes += size
	return nil
}

func replayFrames(file io.Reader, path string, head *Header, end uint64, publish func(*commit)) (int64, error) {
	frames := frameReader{from: bufio.NewReaderSize(file, 64<<10)}
	for number(head.ID)+1 != end {
		if isAtEnd, err := frames.isAtEnd(); isAtEnd || err != nil {
			return frames.offset, err
		}
		start := frames.offset
		packed, err := frames.next()
		if err != nil {
			return 0, err
		}
		c, err := decodeCommit(packed, head)
		if err != nil {
			return 0, err
		}
		c.attachedAt = chunkstore.Section{Path: path, Offset: start + framePrefixBytes}
		publish(c)
		head = c.header
	}
	return frames.offset, nil
}
