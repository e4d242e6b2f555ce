package token

import (
	"strings"
	"unicode/utf8"
)

// next returns the token that the text starts with, which is empty only if the text is.
func next(text string) Token {
	if text == "" {
		return Token{}
	}
	switch first := text[0]; {
	case first == '\'':
		return Token{Kind: String, Text: text[:quotedBytes(text)]}
	case first == '"':
		return Token{Kind: Quoted, Text: text[:quotedBytes(text)]}
	case isLetter(first):
		if n := escapedStringBytes(text); n > 0 {
			return Token{Kind: String, Text: text[:n]}
		}
		return Token{Kind: Word, Text: text[:wordBytes(text)]}
	case first == '?', first == '$' && len(text) > 1 && isDigit(text[1]):
		return Token{Kind: Param, Text: text[:skip(text, 1, "", isDigit)]}
	case first == '$' && dollarQuotedBytes(text) > 0:
		return Token{Kind: String, Text: text[:dollarQuotedBytes(text)]}
	case isDigit(first):
		return Token{Text: text[:skip(text, 1, "_.", isDigit)]}
	case strings.HasPrefix(text, "::"), strings.HasPrefix(text, "=>"):
		return Token{Text: text[:2]}
	default:
		return Token{Text: text[:1]}
	}
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isLetter(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || c == '_' || c >= utf8.RuneSelf
}

func isWordByte(c byte) bool { return isLetter(c) || isDigit(c) }

// skip returns the first place from at on whose byte is neither of the class nor one of others.
func skip(text string, at int, others string, class func(byte) bool) int {
	for at < len(text) && (class(text[at]) || strings.IndexByte(others, text[at]) >= 0) {
		at++
	}
	return at
}

// wordBytes measures the word that the text starts with.
func wordBytes(text string) int {
	at := 1
	for at < len(text) && (isWordByte(text[at]) || text[at] == '$') && wideSpaceBytes(text[at:]) == 0 {
		at++
	}
	return at
}

// wideSpaceBytes measures a character beyond ASCII that DuckDB takes for a blank, or returns 0 if the text,
// which is not empty, starts with none. Text that is copied from a web page often has them.
func wideSpaceBytes(text string) int {
	if text[0] < utf8.RuneSelf {
		return 0
	}
	r, size := utf8.DecodeRuneInString(text)
	if '\u2000' <= r && r <= '\u200f' || strings.ContainsRune("\u00a0\u202f\u205f\u2060\u3000\ufeff", r) {
		return size
	}
	return 0
}

// quotedBytes measures text that starts with a quote, and within which that quote is doubled.
// If it is not closed, that is all of the text.
func quotedBytes(text string) int {
	at := 0
	for at < len(text) && text[at] == text[0] {
		length := strings.IndexByte(text[at+1:], text[0])
		if length < 0 {
			return len(text)
		}
		at += length + 2
	}
	return at
}

// escapedStringBytes measures a string such as E'it\'s', or returns 0 if the text starts with none.
func escapedStringBytes(text string) int {
	if !strings.HasPrefix(text, "e'") && !strings.HasPrefix(text, "E'") {
		return 0
	}
	for at := 2; at < len(text); at++ {
		switch {
		case text[at] == '\\', strings.HasPrefix(text[at:], "''"):
			at++
		case text[at] == '\'':
			return at + 1
		}
	}
	return 0
}

// dollarQuotedBytes measures a string such as $tag$text$tag$, or returns 0 if the text starts with none.
func dollarQuotedBytes(text string) int {
	tagEnd := skip(text, 1, "", isWordByte) + 1
	if tagEnd > len(text) || text[tagEnd-1] != '$' {
		return 0
	}
	length := strings.Index(text[tagEnd:], text[:tagEnd])
	if length < 0 {
		return len(text)
	}
	return length + 2*tagEnd
}

// spaceBytes measures the blanks and comments that the text starts with.
func spaceBytes(text string) int {
	at, depth := 0, 0
	for at < len(text) {
		switch rest := text[at:]; {
		case strings.HasPrefix(rest, "/*"):
			at, depth = at+2, depth+1
		case depth > 0 && strings.HasPrefix(rest, "*/"):
			at, depth = at+2, depth-1
		case depth > 0 || strings.IndexByte(" \t\r\n\f", rest[0]) >= 0:
			at++
		case wideSpaceBytes(rest) > 0:
			at += wideSpaceBytes(rest)
		case strings.HasPrefix(rest, "--"):
			end := strings.IndexAny(rest, "\r\n")
			if end < 0 {
				return len(text)
			}
			at += end
		default:
			return at
		}
	}
	return at
}
