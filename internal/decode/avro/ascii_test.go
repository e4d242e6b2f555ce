package avro

import (
	"bytes"
	"testing"
)

func TestEveryByteOfAStringIsChecked(t *testing.T) {
	for size := range 26 {
		if text := bytes.Repeat([]byte("a"), size); !isASCII(text) {
			t.Errorf("%q is taken for more than ASCII", text)
		}
		for at := range size {
			text := bytes.Repeat([]byte("a"), size)
			text[at] = 0x80
			if isASCII(text) {
				t.Errorf("%q is taken for ASCII", text)
			}
		}
	}
}
