package wire

import (
	"bytes"
	"iter"
	"slices"
	"strconv"
	"unicode"
	"unicode/utf8"
)

// A Value is valid JSON text with no space around it, or nil for a value that
// is absent. Its methods rely on that, so text from outside must pass Parse.
type Value []byte

// A Kind is one of JSON's types.
type Kind uint8

// The kinds of Value.
const (
	KindAbsent Kind = iota
	KindNull
	KindBool
	KindNumber
	KindString
	KindArray
	KindObject
)

// Kind returns the type of v.
func (v Value) Kind() Kind {
	if len(v) == 0 {
		return KindAbsent
	}
	switch v[0] {
	case 'n':
		return KindNull
	case 't', 'f':
		return KindBool
	case '"':
		return KindString
	case '[':
		return KindArray
	case '{':
		return KindObject
	}
	return KindNumber
}

// Missing reports whether v is absent or null.
func (v Value) Missing() bool { return v.Kind() <= KindNull }

// True reports whether v is the boolean true.
func (v Value) True() bool { return string(v) == "true" }

// Int returns the value of a whole number written without a fraction.
func (v Value) Int() (int64, bool) {
	n, err := strconv.ParseInt(string(v), 10, 64)
	return n, err == nil
}

// Int returns n as JSON.
func Int(n int64) Value { return strconv.AppendInt(nil, n, 10) }

// Elements yields the elements of an array, and nothing for any other value.
func (v Value) Elements() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if v.Kind() != KindArray {
			return
		}
		for element, rest := nextValue(v[1:]); element != nil && yield(element); {
			element, rest = nextValue(rest)
		}
	}
}

// Array returns the array of elements.
func Array(elements ...Value) Value {
	out := Value{'['}
	for i, element := range elements {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(out, element...)
	}
	return append(out, ']')
}

// nextValue cuts the next key or value from the inside of an array or object.
// It returns nil at the closing bracket.
func nextValue(b []byte) (v Value, rest []byte) {
	for isSpace(b[0]) || b[0] == ',' || b[0] == ':' {
		b = b[1:]
	}
	n := 0
	switch b[0] {
	case ']', '}':
		return nil, nil
	case '"':
		n = stringLength(b)
	case '[', '{':
		n = containerLength(b)
	default:
		for !isSpace(b[n]) && b[n] != ',' && b[n] != ']' && b[n] != '}' {
			n++
		}
	}
	return b[:n:n], b[n:]
}

func containerLength(b []byte) int {
	for n, depth := 0, 0; ; n++ {
		switch b[n] {
		case '"':
			n += stringLength(b[n:]) - 1
		case '[', '{':
			depth++
		case ']', '}':
			if depth--; depth == 0 {
				return n + 1
			}
		}
	}
}

func stringLength(b []byte) int {
	for n := 1; ; n++ {
		n += bytes.IndexByte(b[n:], '"')
		slashes := 0
		for b[n-1-slashes] == '\\' {
			slashes++
		}
		if slashes%2 == 0 {
			return n + 1
		}
	}
}

// Canonical returns v with keys sorted, no white space and one spelling for
// each string, so that equal values give equal text. Numbers keep their digits.
func (v Value) Canonical() Value {
	return appendCanonical(make([]byte, 0, len(v)), v, maxCanonicalDepth)
}

// maxCanonicalDepth bounds the work, as each level reads its text again. What is
// deeper stays as it is spelled, so it can only look changed when it is not.
const maxCanonicalDepth = 24

func appendCanonical(b []byte, v Value, depth int) []byte {
	switch kind := v.Kind(); {
	case kind == KindString && bytes.IndexByte(v, '\\') >= 0:
		if text, exact := v.Text(); exact {
			return AppendString(b, text)
		}
	case kind == KindArray && depth > 0:
		separator := ""
		b = append(b, '[')
		for element := range v.Elements() {
			b, separator = appendCanonical(append(b, separator...), element, depth-1), ","
		}
		return append(b, ']')
	case kind == KindObject && depth > 0:
		members, separator := v.Object(), ""
		for i, m := range members {
			members[i].Key = m.Key.Canonical()
		}
		slices.SortStableFunc(members, func(a, b Member) int { return bytes.Compare(a.Key, b.Key) })
		b = append(b, '{')
		for _, m := range members {
			b = append(append(append(b, separator...), m.Key...), ':')
			b, separator = appendCanonical(b, m.Value, depth-1), ","
		}
		return append(b, '}')
	}
	return append(b, v...)
}

// MarshalJSON lets a Value stand in a struct, as json.RawMessage does.
func (v Value) MarshalJSON() ([]byte, error) {
	if v == nil {
		return []byte("null"), nil
	}
	return v, nil
}

// UnmarshalJSON keeps a copy of data.
func (v *Value) UnmarshalJSON(data []byte) (err error) {
	*v, err = ParseRelayed(slices.Clone(data))
	return err
}

// SameFold reports whether a parser that ignores case could take a for b. It is
// wider than strings.EqualFold: Java and .NET also read a dotless ı as i.
func SameFold(a, b string) bool {
	for _, r := range a {
		other, size := utf8.DecodeRuneInString(b)
		if b = b[size:]; size == 0 || r != other && fold(r) != fold(other) {
			return false
		}
	}
	return b == ""
}

func fold(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }
