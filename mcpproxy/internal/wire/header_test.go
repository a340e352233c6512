package wire

import (
	"encoding/base64"
	"regexp"
	"testing"
	"unicode/utf8"
)

var headers = map[string]string{
	"":             "",
	"read file":    "read file",
	"=?BASE64?x?=": "=?BASE64?x?=",
	" a":           "=?base64?IGE=?=",
	"a\t":          "=?base64?YQk=?=",
	"é":            "=?base64?w6k=?=",
	"a\r\nb: c":    "=?base64?YQ0KYjogYw==?=",
	"=?base64?x?=": "=?base64?PT9iYXNlNjQ/eD89?=",
	"=?base64?=":   "=?base64?PT9iYXNlNjQ/PQ==?=",
}

var malformedHeaders = []string{"é", "a\x7f", "=?base64?YQ?=", "=?base64?YR==?=", "=?base64?YQ\n==?=", "=?base64?/w==?=", "=?base64?="}

func TestHeader(t *testing.T) {
	for text, want := range headers {
		if got := EncodeHeader(text); got != want {
			t.Errorf("EncodeHeader(%q) = %q, want %q", text, got, want)
		}
	}
	for _, value := range malformedHeaders {
		if text, ok := DecodeHeader(value); ok {
			t.Errorf("DecodeHeader(%q) = %q", value, text)
		}
	}
}

func FuzzHeader(f *testing.F) {
	for text, value := range headers {
		f.Add(text)
		f.Add(value)
	}
	for _, value := range malformedHeaders {
		f.Add(value)
	}
	sendable := regexp.MustCompile(`^([!-~]([\t -~]*[!-~])?)?$`)
	f.Fuzz(func(t *testing.T, s string) {
		value := EncodeHeader(s)
		if text, ok := DecodeHeader(value); !sendable.MatchString(value) || ok != utf8.ValidString(s) || ok && text != s {
			t.Errorf("sent as %q, and read as %q, %v", value, text, ok)
		}
		// A text has two spellings at most: itself, and one in base64.
		text, ok := DecodeHeader(s)
		if ok && s != text && s != "=?base64?"+base64.StdEncoding.EncodeToString([]byte(text))+"?=" {
			t.Errorf("read as %q", text)
		}
	})
}
