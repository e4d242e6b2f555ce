package parquet

import "encoding/binary"

// minRepeatedRun is the length beyond which a run of one definition level is stored as a run, and is not packed.
const minRepeatedRun = 64

// levels is a page's definition or repetition levels. Neighbouring runs have different levels, so a column
// that is always set, or seldom, costs next to nothing for each row.
type levels []levelRun

type levelRun struct{ level, count int32 }

func (l *levels) add(level int32, count int) {
	if last := len(*l) - 1; last >= 0 && (*l)[last].level == level {
		(*l)[last].count += int32(count)
	} else {
		*l = append(*l, levelRun{level, int32(count)})
	}
}

// appendTo appends the levels as a page holds them, or nothing if the leaf's highest level is 0. A run that is
// longer than longestPacked, or is the only one, is stored as a level and a count. The others are packed into bits.
func (l levels) appendTo(dst []byte, highest int32, longestPacked int) []byte {
	if highest == 0 {
		return dst
	}
	start, width := len(dst), bitWidth(highest)
	dst = append(dst, 0, 0, 0, 0) // their length in bytes, which is set below
	if len(l) == 1 {
		longestPacked = 0
	}
	stored := 0 // how many levels of the first run are in dst already
	for len(l) > 0 {
		left := int(l[0].count) - stored
		if left > longestPacked {
			dst = appendRepeated(dst, l[0].level, left, width)
			l, stored = l[1:], 0
			continue
		}
		// Levels are packed in groups of eight, so the last group takes a few from the long run that follows.
		groups := (left + l[1:].countBeforeLongRun(longestPacked) + 7) / 8
		p := startPacking(dst, groups, width)
		for room := 8 * groups; room > 0 && len(l) > 0; {
			n := min(int(l[0].count)-stored, room)
			for range n {
				p.add(l[0].level)
			}
			room -= n
			stored += n
			if stored == int(l[0].count) {
				l, stored = l[1:], 0
			}
		}
		dst = p.finish()
	}
	binary.LittleEndian.PutUint32(dst[start:], uint32(len(dst)-start-4))
	return dst
}

// countBeforeLongRun counts the levels before the first run that is longer than longest.
func (l levels) countBeforeLongRun(longest int) (count int) {
	for _, run := range l {
		if int(run.count) > longest {
			break
		}
		count += int(run.count)
	}
	return count
}
