package wire

import (
	"encoding/json"
	"testing"
)

func TestEditsTouchOnlyWhatTheyName(t *testing.T) {
	const text = `{"\u0061":1.0,"b":[ 9007199254740993 ],"a":2}`
	o := Value(text).Object()
	for want, got := range map[string]Object{
		`{"a":7,"b":[ 9007199254740993 ]}`:                    o.With("a", Int(7)),
		`{"\u0061":1.0,"b":[ 9007199254740993 ],"a":2,"c":7}`: o.With("c", Int(7)),
		`{"\u0061":1.0,"b":[ 9007199254740993 ],"a":2,"d":8}`: o.With("d", Int(8)),
		`{"b":[ 9007199254740993 ]}`:                          o.Without("a", "c"),
		text:                                                  o,
	} {
		if string(got.Value()) != want {
			t.Errorf("got %s, want %s", got.Value(), want)
		}
	}
}

func TestCheckCase(t *testing.T) {
	for key, refused := range map[string]bool{
		"arguments": false, `\u0061rguments`: false, "argument": false, "id": false,
		"Arguments": true, `\u0041rguments`: true, "argumentſ": true, "ıd": true, "İd": true,
	} {
		if err := Value(`{"`+key+`":0}`).Object().CheckCase("id", "arguments"); (err != nil) != refused {
			t.Errorf("%s: %v", key, err)
		}
	}
}

func TestText(t *testing.T) {
	for _, c := range []struct {
		value, text string
		exact       bool
	}{
		{`"\ud83d\ude00"`, "😀", true},
		{`"\ufffd"`, "\uFFFD", true},
		{`"\ud83d"`, "\uFFFD", false},
		{`"\ude00\u0061"`, "\uFFFDa", false},
		{`1`, "", false},
		{``, "", false},
	} {
		v := Value(c.value)
		if text, exact := v.Text(); text != c.text || exact != c.exact || v.Is(text) != c.exact {
			t.Errorf("%s: %q, %v", v, text, exact)
		}
	}
}

func TestValueInStruct(t *testing.T) {
	doc := struct{ A, B Value }{A: Value(`[1.0,9007199254740993]`)}
	if got, err := json.Marshal(doc); string(got) != `{"A":[1.0,9007199254740993],"B":null}` {
		t.Errorf("got %s, %v", got, err)
	}
}
