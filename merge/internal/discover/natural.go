package discover

import (
	"strings"
)

// appendNatural copies text, but for its numbers. An identifier that may rise with time, such as
// a UUID of version 7, is one number, and not decimal ones with letters between them.
func appendNatural(key []byte, text string) []byte {
	for text != "" {
		word := text[:span(text, isAlphanumeric)]
		switch {
		case word == "":
			word = text[:1]
			key = append(key, word...)
		case startsWithUUID(text):
			word = text[:len(uuidForm)]
			key = append(appendNumber(key, word[:8]), word[8:]...)
		case isLongHex(word) || isULID(word):
			key = appendNumber(key, word)
		default:
			key = appendWord(key, word)
		}
		text = text[len(word):]
	}
	return key
}

func appendWord(key []byte, word string) []byte {
	for word != "" {
		digits := span(word, isDigit)
		if digits > 0 {
			key = appendNumber(key, word[:digits])
		} else {
			key = append(key, word[0])
		}
		word = word[max(digits, 1):]
	}
	return key
}

// appendNumber puts the length before the digits, so a number may have any size and any base.
func appendNumber(key []byte, digits string) []byte {
	digits = strings.TrimLeft(digits, "0")
	return append(append(key, '0', byte(len(digits)>>8), byte(len(digits))), digits...)
}

const uuidForm = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"

func startsWithUUID(text string) bool {
	if len(text) < len(uuidForm) {
		return false
	}
	for i, c := range []byte(uuidForm) {
		if text[i] != '-' && c == '-' || !isHex(text[i]) && c == 'x' {
			return false
		}
	}
	return true
}

func isLongHex(word string) bool { return len(word) >= 16 && span(word, isHex) == len(word) }

func isULID(word string) bool { return len(word) == 26 && word[0] == '0' }

// span counts the bytes at the start of a text that pass a test.
func span(text string, passes func(byte) bool) (n int) {
	for n < len(text) && passes(text[n]) {
		n++
	}
	return n
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isHex(c byte) bool { return isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'f' }

func isAlphanumeric(c byte) bool { return isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'z' }
