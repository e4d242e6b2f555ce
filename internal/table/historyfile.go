package table

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/frazil-io/frazil/internal/system/disk"
)

// A history file has some consecutive commits, and the checkpoint at the last of them, after
// which it is named. These are its frames, in order. Each can be read without decoding the others.
const (
	spanFrame = iota
	checkpointFrame
	commitsFrame
)

func (d directory) historyPath(last uint64) string { return d.numberedPath(last, historySuffix) }

// writeHistory writes a history file, or replaces one with the same last commit.
func (d directory) writeHistory(s span, packedCheckpoint []byte, commits []*commit) error {
	packedSpan, _, err := pack(s)
	if err != nil {
		return err
	}
	packedCommits, err := encodeCommits(commits)
	if err != nil {
		return err
	}
	var contents []byte
	for _, packed := range [][]byte{packedSpan, packedCheckpoint, packedCommits} {
		contents = appendFrame(contents, packed, nil)
	}
	return disk.Replace(d.fs, d.historyPath(s.Last), contents)
}

// readHistoryFrame gives the packed JSON of one frame to decode. Its errors name the file.
func (d directory) readHistoryFrame(last uint64, place int, decode func(packed []byte) error) error {
	path := d.historyPath(last)
	file, err := d.fs.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return missingFileError(path)
	}
	if err != nil {
		return err
	}
	defer file.Close()
	frames := frameReader{from: bufio.NewReader(file)}
	var packed []byte
	for i := 0; i <= place && err == nil; i++ {
		packed, err = frames.next()
	}
	if err == nil {
		err = decode(packed)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func (d directory) readHistorySpan(last uint64) (s span, err error) {
	err = d.readHistoryFrame(last, spanFrame, func(packed []byte) (err error) {
		s, _, err = unpack[span](packed)
		return err
	})
	return s, err
}

func (d directory) readHistoryCheckpoint(last uint64) (c checkpoint, err error) {
	err = d.readHistoryFrame(last, checkpointFrame, func(packed []byte) (err error) {
		_, c, err = decodeCheckpoint(packed)
		return err
	})
	return c, err
}

func (d directory) readHistoryCommits(last uint64) (commits []*commit, err error) {
	err = d.readHistoryFrame(last, commitsFrame, func(packed []byte) (err error) {
		commits, err = decodeCommits(packed)
		return err
	})
	return commits, err
}

// trimHistory leaves a history file with only the last of its commits, which it is given.
func (d directory) trimHistory(s span, commits []*commit) error {
	return d.readHistoryFrame(s.Last, checkpointFrame, func(packed []byte) error {
		return d.writeHistory(s, packed, commits)
	})
}

// readHistorySpans returns the spans of the history files that lead from the base to the one that ends at last.
func (d directory) readHistorySpans(base, last uint64) ([]span, error) {
	var spans []span
	for last > base {
		s, err := d.readHistorySpan(last)
		if err != nil {
			return nil, err
		}
		spans = append(spans, s)
		last = s.First - 1
	}
	slices.Reverse(spans)
	return spans, nil
}
