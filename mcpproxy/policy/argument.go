package policy

import "github.com/steerholm/holm/mcpproxy/internal/wire"

// maxArgumentSize bounds the text that one policy has to match.
const maxArgumentSize = 1 << 20

// An argument is all the values that a server could find under one name.
type argument struct {
	values []string
	size   int
	fault  fault // set if a server could find something that cannot be matched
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
				a.enter(m.Value, name[end:])
			}
		}
	}
}

// enter takes the value reached so far. rest is the part of the name that is
// left, with its leading dot.
func (a *argument) enter(v wire.Value, rest string) {
	switch kind := v.Kind(); {
	case a.fault != none:
	case kind == wire.KindArray:
		for element := range v.Elements() {
			a.enter(element, rest)
		}
	case kind == wire.KindObject && rest != "":
		a.collect(v.Object(), rest[1:])
	case kind == wire.KindObject || kind == wire.KindNull || rest != "":
		a.fault = wrongShape
	case kind == wire.KindString:
		text, exact := v.Text()
		if a.add(text); !exact {
			a.fault = badUnicode
		}
	default:
		a.add(string(v))
	}
}

func (a *argument) add(text string) {
	if a.size += max(len(text), 1); a.size > maxArgumentSize {
		a.fault = tooLong
	}
	a.values = append(a.values, text)
}
