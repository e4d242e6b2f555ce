package table

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/frazil-io/frazil/internal/schema"
)

// NoRoomError means that a second copy of a table would fill the
// disk that all tables share.
type NoRoomError struct{ NeededBytes, FreeBytes int64 }

func (e *NoRoomError) Error() string {
	return fmt.Sprintf("a copy of the table needs about %s of disk, and %s is free",
		humanize.IBytes(uint64(e.NeededBytes)), humanize.IBytes(uint64(e.FreeBytes)))
}

// shortage is an amount of free disk that proved too little for a rewrite.
type shortage struct {
	freeBytes int64
	at        time.Time
}

const (
	// growthPerValue is about how many bytes a number gains by becoming text.
	growthPerValue = 12
	// A shortage is believed only for so long, since another program may have caused it.
	shortageLasts = time.Hour
)

// bytesToCopy estimates the disk that copies of the pieces under next take. The old chunks stay for their
// history. With a remote, which cacheBytes is not zero for, the copies move there as they are made.
func bytesToCopy(pieces []piece, next *schema.Schema, isLocal func(id uint64) bool, cacheBytes int64) int64 {
	var copyBytes, largestCopy, fetchBytes, largestFetch int64
	kept := map[int]bool{}
	for _, f := range next.Fields {
		kept[f.ID] = true
	}
	for _, p := range pieces {
		bytes := int64(float64(p.source.Bytes) * float64(p.seqs.Len()) / float64(p.source.Rows))
		for _, f := range p.source.Schema.Fields {
			if !kept[f.ID] {
				bytes += p.seqs.Len() * growthPerValue
			}
		}
		copyBytes, largestCopy = copyBytes+bytes, max(largestCopy, bytes)
		if !isLocal(p.source.ID) {
			fetchBytes, largestFetch = fetchBytes+p.source.Bytes, max(largestFetch, p.source.Bytes)
		}
	}
	if cacheBytes > 0 {
		copyBytes = min(copyBytes, cacheBytes+largestCopy)
	}
	return copyBytes + min(fetchBytes, cacheBytes+largestFetch)
}

// checkRoom returns a *NoRoomError if the free disk is too little for the estimate, or recently proved too little.
func (last shortage) checkRoom(neededBytes, freeBytes int64, now time.Time) error {
	if now.Sub(last.at) < shortageLasts {
		neededBytes = max(neededBytes, last.freeBytes)
	}
	neededBytes += neededBytes / 8 // for the other tables, which go on writing
	if neededBytes > freeBytes {
		return &NoRoomError{neededBytes, freeBytes}
	}
	return nil
}

func checkRoomToRestart(dir directory, head *Snapshot) error {
	freeBytes, err := dir.freeBytes()
	if err != nil {
		return err
	}
	live := head.Totals[Live]
	neededBytes := int64(float64(live.Bytes) * float64(live.AliveRows()) / float64(max(live.Rows, 1)))
	if neededBytes > freeBytes {
		return &NoRoomError{neededBytes, freeBytes}
	}
	return nil
}
