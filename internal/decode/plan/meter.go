package plan

import "errors"

// ErrTooLarge reports a record that has passed the limit of its Meter.
var ErrTooLarge = errors.New("the record needs more memory than it may take")

// Meter adds up the memory that one record will take, so that reading can stop before too much is allocated. Its
// costs cover the later copies of a value too. The zero Meter counts nothing.
//
// Once past its limit a meter stays so until Reset, so a caller that cannot return an error may
// leave it to a later one.
type Meter struct {
	// Limit is in bytes. ValueBytes is the cost of a value, and TextBytes the cost of a byte of text.
	Limit, ValueBytes, TextBytes int

	used int
}

// Reset starts the next record.
func (m *Meter) Reset() { m.used = 0 }

// Used returns the bytes counted so far.
func (m *Meter) Used() int { return m.used }

// Exceeded reports whether the bytes counted so far are more than the limit.
func (m *Meter) Exceeded() bool { return m.used > m.Limit }

// Hold counts so many bytes, and returns ErrTooLarge if the meter is then past its limit.
func (m *Meter) Hold(bytes int) error {
	m.used += bytes
	if m.Exceeded() {
		return ErrTooLarge
	}
	return nil
}

// HoldValues is Hold for so many values.
func (m *Meter) HoldValues(n int) error { return m.Hold(n * m.ValueBytes) }

// HoldText is Hold for so many bytes of strings.
func (m *Meter) HoldText(n int) error { return m.Hold(n * m.TextBytes) }

// ValuesLeft returns how many more values the limit has room for, up to most.
func (m *Meter) ValuesLeft(most int) int {
	if m.ValueBytes == 0 {
		return most
	}
	return min(max(m.Limit-m.used, 0)/m.ValueBytes, most)
}
