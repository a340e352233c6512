package wire

import (
	"bytes"
	"encoding/json"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"
)

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

// documents pairs each text with a part of Parse's refusal, or with "".
var documents = []struct{ text, refusal string }{
	{` {"a" : [1, -0.5e+3, true, false, null], "b": {"a": ""}}` + "\r\n", ""},
	{`[{"a":1},{"a":2,"A":3}]`, ""},
	{`{"b":"\"\\\/\b\f\n\r\t\u00e9\ud83d\ude00","a\\":"]}\\"}`, ""},
	{`["\ud800","\udc00\ud800x"]`, ""},
	{`9007199254740993`, ""},
	{nested(maxDepth), ""},
	{nested(maxDepth + 1), "nested more than 256"},
	{`{"a":1,"b":2,"a":3}`, `"a" is repeated`},
	{`[{"x":{"a":1,"\u0061":2}}]`, `"a" is repeated`},
	{`{"a":{"b":1},"a":2}`, `"a" is repeated`},
	{`{"a":1,"a\ud800":2}`, "half a surrogate pair"},
	{`{"\ud83d\ude00":1,"\ufffd":2}`, ""},
	{`[{"a\u0000b":1,"a":2}]`, "holds a NUL"},
	{`{"a":"\u0000"}`, ""},
	{"\"hunter2\xff\"", "invalid UTF-8"},
	{"\"hunter2 hunter2 \n hunter2\"", "control character"},
	{`"hunter2\x"`, "bad escape"},
	{`"\u12g4"`, "bad escape"},
	{`"\u12"`, "bad escape"},
	{`"hunter2`, "ends early"},
	{``, "ends early"},
	{"\uFEFF{}", "expected a value"},
	{`{} {}`, "text after"},
	{"1\x00", "text after"},
	{`01`, "text after"},
	{`[1.]`, "expected a digit"},
	{`[1e]`, "expected a digit"},
	{`[1,]`, "expected a value"},
	{`[nul]`, "expected a value"},
	{`[1 2]`, "expected a comma"},
	{`{"a":1,}`, "expected a key"},
	{`{"a" 1}`, "expected a colon"},
}

func TestParse(t *testing.T) {
	for _, c := range documents {
		_, err := Parse([]byte(c.text))
		if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("Parse(%.50q): %v, want %q", c.text, err, c.refusal)
		}
		if err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the error quotes a value: %v", err)
		}
	}
}

var halfPair = regexp.MustCompile(`(?i)\\ud[89a-f]`)

// FuzzParse holds the scanner, and all that relies on it, to encoding/json.
func FuzzParse(f *testing.F) {
	for _, c := range documents {
		f.Add([]byte(c.text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		valid, repeats := json.Valid(data) && utf8.Valid(data), false
		var depth int
		if valid {
			depth, repeats = survey(decoder(data))
			valid = depth <= maxDepth
		}
		if _, err := ParseRelayed(data); (err == nil) != valid {
			t.Fatalf("ParseRelayed: %v, but valid is %v", err, valid)
		}
		v, err := Parse(data)
		if err != nil && strings.Contains(err.Error(), "surrogate") && halfPair.Match(data) {
			return // encoding/json cannot tell such a key from one with U+FFFD
		}
		if (err == nil) != (valid && !repeats) {
			t.Fatalf("Parse: %v, but valid is %v and repeats is %v", err, valid, repeats)
		}
		if err != nil {
			return
		}
		want, canonical := standard(t, data), v.Canonical()
		if got := takeApart(t, v); !reflect.DeepEqual(got, want) {
			t.Errorf("read as %#v, want %#v", got, want)
		}
		if !reflect.DeepEqual(standard(t, canonical), want) {
			t.Errorf("Canonical changed the meaning: %s", canonical)
		}
		if depth > maxCanonicalDepth { // below that, spelling is kept
			return
		}
		// Half a surrogate pair keeps its spelling, which encoding/json replaces.
		respelled, _ := json.MarshalIndent(want, "", " ")
		if other := Value(respelled).Canonical(); !bytes.Equal(other, canonical) && !bytes.ContainsRune(other, utf8.RuneError) {
			t.Errorf("one value has the canonical forms %s and %s", canonical, other)
		}
	})
}

func decoder(data []byte) *json.Decoder {
	in := json.NewDecoder(bytes.NewReader(data))
	in.UseNumber()
	return in
}

func standard(t *testing.T, data []byte) (v any) {
	if err := decoder(data).Decode(&v); err != nil {
		t.Fatalf("%s: %v", data, err)
	}
	return v
}

// survey reads one valid value, and says how deep it is and whether it repeats a key, or has one with a NUL.
func survey(in *json.Decoder) (depth int, repeats bool) {
	open, _ := in.Token()
	if _, container := open.(json.Delim); !container {
		return 0, false
	}
	for seen := map[json.Token]bool{}; in.More(); {
		if open == json.Delim('{') {
			key, _ := in.Token()
			repeats, seen[key] = repeats || seen[key] || strings.Contains(key.(string), "\x00"), true
		}
		d, r := survey(in)
		depth, repeats = max(depth, d), repeats || r
	}
	in.Token()
	return depth + 1, repeats
}

// takeApart builds what encoding/json would, through Value's methods.
func takeApart(t *testing.T, v Value) any {
	switch v.Kind() {
	case KindBool:
		return v.True()
	case KindNumber:
		return json.Number(v)
	case KindString:
		for n := range min(len(v), 16) {
			// A cut between the halves of a surrogate pair leaves U+FFFD.
			if head := v.Head(n); !strings.HasPrefix(v.Str(), strings.TrimSuffix(head, "\uFFFD")) || len(head) > n+utf8.UTFMax {
				t.Errorf("Head(%d) of %s is %q", n, v, head)
			}
		}
		return v.Str()
	case KindArray:
		elements := []any{}
		for element := range v.Elements() {
			elements = append(elements, takeApart(t, element))
		}
		return elements
	case KindObject:
		members := map[string]any{}
		for _, m := range v.Object() {
			members[m.Name()] = takeApart(t, m.Value)
		}
		return members
	}
	return nil
}
