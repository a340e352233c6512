package policy

import (
	"iter"

	"github.com/steerholm/holm/mcpproxy/internal/wire"
)

// maxArgumentSize bounds the text that one policy has to match.
const maxArgumentSize = 1 << 20

// An argument is all the values that a server could find under one name.
type argument struct {
	skipNulls bool // in arrays; otherwise they are a fault

	values  []value
	size    int
	present bool  // something is there, even if it cannot be matched
	fault   fault // set if a server could find something that cannot be matched
}

// A value is a string's text, or the JSON of a number or a boolean.
type value struct {
	text   string
	number bool
}

// collect gathers the values of name within members. "opts.path" is both a key
// of that spelling and "path" inside "opts", since a server may read either.
func (a *argument) collect(members wire.Object, name string) {
	for _, m := range members {
		key := m.Name()
		for end := 0; end <= len(name); end++ {
			switch {
			case end < len(name) && name[end] != '.', !wire.SameFold(key, name[:end]):
			case key != name[:end]:
				a.fault = otherCase
			case m.Value.Missing():
			default:
				a.enter(m.Value, name[end:], 0)
			}
		}
	}
}

// maxNesting bounds arrays within arrays, each of which is read once more.
const maxNesting = 8

// enter takes the value reached so far. rest is the part of the name that is
// left, with its leading dot.
func (a *argument) enter(v wire.Value, rest string, nesting int) {
	kind := v.Kind()
	a.present = a.present || rest == "" && kind != wire.KindArray && kind != wire.KindNull
	switch {
	case a.fault != none, kind == wire.KindNull && a.skipNulls:
	case kind == wire.KindArray && nesting < maxNesting:
		for element := range v.Elements() {
			a.enter(element, rest, nesting+1)
		}
	case kind == wire.KindObject && rest != "":
		a.collect(v.Object(), rest[1:])
	case kind == wire.KindObject || kind == wire.KindArray || kind == wire.KindNull || rest != "":
		a.fault = wrongShape
	case kind == wire.KindString:
		text, exact := v.Text()
		if a.add(value{text: text}); !exact {
			a.fault = badUnicode
		}
	default:
		a.add(value{string(v), kind == wire.KindNumber})
	}
}

func (a *argument) add(v value) {
	if a.size += max(len(v.text), 1); a.size > maxArgumentSize {
		a.fault = tooLong
	}
	a.values = append(a.values, v)
}

// maxTextDepth bounds how deep Texts looks. Each level is read once more.
const maxTextDepth = 16

// Texts yields each string among the arguments whose JSON has at most limit
// bytes, under the name that a policy would give it.
func Texts(args Arguments, limit int) iter.Seq2[string, string] {
	return func(yield func(name, text string) bool) {
		for _, m := range args {
			if !yieldTexts(m.Value, m.Name(), limit, maxTextDepth, yield) {
				return
			}
		}
	}
}

func yieldTexts(v wire.Value, name string, limit, depth int, yield func(name, text string) bool) bool {
	if v.Kind() == wire.KindString || depth == 0 {
		return v.Kind() != wire.KindString || len(v) > limit || yield(name, v.Str())
	}
	for _, m := range v.Object() {
		if len(name)+len(m.Key) < limit && !yieldTexts(m.Value, name+"."+m.Name(), limit, depth-1, yield) {
			return false
		}
	}
	for element := range v.Elements() {
		if !yieldTexts(element, name, limit, depth-1, yield) {
			return false
		}
	}
	return true
}
