package flags

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
)

var known = []Flag{
	{Name: "url", Value: "URL"},
	{Name: "n", Value: "N"},
	{Name: "follow", Short: "f"},
	{Name: "tool", Value: "GLOB", Repeat: true},
	{Name: "args", Value: "NAME=GLOB", Repeat: true, Pairs: true},
}

// lines gives the operands and the values for each command line, or its refusal.
var lines = map[string]string{
	"a --url u b":                     `["a" "b"] map["url":["u"]]`,
	"--url=--u=v - --tool=":           `["-"] map["tool":[""] "url":["--u=v"]]`,
	"--tool x --tool=y z":             `["z"] map["tool":["x" "y"]]`,
	"-f a -n -5":                      `["a"] map["follow":[""] "n":["-5"]]`,
	"-n5":                             `[] map["n":["5"]]`,
	"-n=5":                            `[] map["n":["5"]]`,
	"a -- --url -f --":                `["a" "--url" "-f" "--"] map[]`,
	"--args a=1 b=2 --tool=t c=3":     `["c=3"] map["args":["a=1" "b=2"] "tool":["t"]]`,
	"--args=a=1 b=2 c d=4 --args e=5": `["c" "d=4"] map["args":["a=1" "b=2" "e=5"]]`,
	"--url":                           "--url needs a value: --url URL",
	"--tool --args a=1":               "--tool needs a value: --tool GLOB",
	"--url hunter2 --url hunter2":     "--url is given twice",
	"--follow=hunter2":                "--follow takes no value",
	"--ur=hunter2":                    "unknown flag --ur",
	"--URL u":                         "unknown flag --URL",
	"-url u":                          "unknown flag -url",
	"--n 5":                           "unknown flag --n",
}

func TestParse(t *testing.T) {
	for line, want := range lines {
		p, err := Parse(known, strings.Fields(line))
		got := fmt.Sprintf("%q %q", p.Operands, p.values)
		if err != nil {
			got = err.Error()
		}
		if _, unknown := errors.AsType[*UnknownError](err); got != want || unknown != strings.HasPrefix(want, "unknown") {
			t.Errorf("%s: got %s, want %s", line, got, want)
		}
	}
	if _, err := Parse(known, []string{"--url hunter2"}); err == nil || err.Error() != "unknown flag --url" {
		t.Errorf("a flag quoted together with its value: %v", err)
	}
}

// FuzzParse checks that no word is dropped, and that what is accepted can be written out again.
func FuzzParse(f *testing.F) {
	for line := range lines {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		words := strings.Split(line, " ")
		p, err := Parse(known, words)
		if err != nil {
			return
		}
		var plain []string
		kept := slices.Clone(p.Operands)
		for _, flag := range known {
			values := p.All(flag.Name)
			if p.Has(flag.Name) && p.Get(flag.Name) != values[0] || len(values) > 1 && flag.Value != "" && !flag.Repeat {
				t.Errorf("%v has the values %q", flag, values)
			}
			for _, value := range values {
				word := flag.String()
				if flag.Value != "" {
					word += "=" + value
				}
				plain, kept = append(plain, word), append(kept, value)
			}
		}
		for _, word := range words {
			if !strings.HasPrefix(word, "-") && !slices.Contains(kept, word) {
				t.Errorf("%q is dropped", word)
			}
		}
		if again, err := Parse(known, slices.Concat(plain, []string{"--"}, p.Operands)); !reflect.DeepEqual(again, p) {
			t.Errorf("%+v reads back as %+v, %v", p, again, err)
		}
	})
}
