package signature

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestDescribe(t *testing.T) {
	const messagePack = "\x83\xa2id\xcd\x01\x00\xa1l\x92\xc0\xcb12345678\xa1s\xd9\x03abc"
	const cbor = "\xa2\x62id\x19\x01\x00\x61l\x82\xf6\xc1\xfb12345678"
	for data, want := range map[string]string{
		"\x1f\x8b\x08\x00":              "compression: gzip",
		"x\x9c\x01\x00":                 "compression: zlib",
		"\x28\xb5\x2f\xfd\x00":          "compression: zstd",
		"\x04\x22\x4d\x18\x64":          "LZ4",
		"\x82SNAPPY\x00\x00":            "Snappy",
		"BZh91AY&SY":                    "bzip2",
		"\xac\xed\x00\x05sr":            "Java",
		"\xff\xfeh\x00":                 "UTF-16",
		"\xfe\xff\x00{\x00}":            "UTF-16",
		"{\x00\"\x00":                   "UTF-16",
		"\x00{\x00\"":                   "UTF-16",
		"\xff\xfe\x00\x00{\x00\x00\x00": "UTF-32",
		"\x80\x04\x95}.":                "pickle",
		"\x0c\x00\x00\x00\x10a\x00\x01\x00\x00\x00\x00": "BSON",
		messagePack:                 "MessagePack",
		"\xde\x00\x10\xa2id\x01":    "MessagePack",
		cbor:                        "CBOR",
		"\xbf\x61a\x9f\x01\xff\xff": "CBOR",

		"\x82\xa2\x01\x02abc": "", "\xa2\x62i": "",
		"": "", "x^2 + 1": "", "\x80": "", "\xff\xfe\xfd\xfc": "", `{"a":`: "",
	} {
		got := Describe([]byte(data))
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%q: got %q, want %q", data, got, want)
		}
	}
}

func TestRandomBytesAreSeldomNamed(t *testing.T) {
	random, data, named := rand.NewChaCha8([32]byte{}), make([]byte, 40), 0
	const tries = 100_000
	for i := range tries {
		_, _ = random.Read(data)
		if Describe(data[:i%len(data)]) != "" {
			named++
		}
	}
	if named > tries/1000 {
		t.Errorf("%d of %d were named", named, tries)
	}
}
