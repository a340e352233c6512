package catalog

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/steerholm/holm/statefs"
)

var pinnedServer = statefs.Server{ID: "srv_fedcba9876543210", Pin: true}

// A shelf is a state directory with one pinned server.
type shelf struct {
	*statefs.Dir
	t *testing.T
}

func openShelf(t *testing.T, location string) shelf {
	dir, err := statefs.Open(location)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { dir.Close() })
	return shelf{dir, t}
}

// list stores a catalog, and checks what differs from the pins and what agents get.
func (s shelf) list(instructions, tools, wantChanged, wantOffered string) *Catalog {
	s.t.Helper()
	c := &Catalog{Instructions: instructions}
	c.Items[Tools] = items(Tools, "["+tools+"]")
	if err := c.Save(s.Dir, pinnedServer); err != nil {
		s.t.Fatal(err)
	}
	pins, _ := LoadPins(s.Dir, pinnedServer)
	var changed []string
	for _, change := range pins.Changes(c) {
		changed = append(changed, strings.Repeat("-", min(len(change.Was), 1))+strings.Repeat("+", min(len(change.Now), 1))+change.Tool)
	}
	trusted := Load(s.Dir, pinnedServer).Trusted(s.Dir, pinnedServer)
	offered := trusted.Instructions
	for _, tool := range trusted.Items[Tools] {
		if !tool.Withheld() {
			offered += " " + tool.Name
		}
	}
	if got := strings.Join(changed, " "); got != wantChanged || offered != wantOffered {
		s.t.Errorf("changed %q and offered %q, want %q and %q", got, offered, wantChanged, wantOffered)
	}
	return c
}

func TestPins(t *testing.T) {
	const a, b, otherA = `{"name":"a","description":"é"}`, `{"name":"b"}`, `{"name":"a","description":"é "}`
	s := openShelf(t, t.TempDir())
	s.list("hi", a+","+b, "", "hi a b")
	s.list("hi", b+`,{ "description":"\u00e9", "name":"a"}`, "", "hi a b")
	s.list("bye", a+","+b, "-+", " a b")
	shown := s.list("hi", otherA+`,{"name":"c"}`, "-+a +c -b", "hi")
	s.list("hi", otherA+`,{"name":"c","title":"C"}`, "-+a +c -b", "hi")
	if err := errors.Join(shown.Trust(s.Dir, pinnedServer), Remove(s.Dir, pinnedServer)); err != nil {
		t.Fatal(err)
	}
	s.list("hi", otherA+`,{"name":"c","title":"C"}`, "-+c", "hi a")
}

func TestSecondToolOfOneNameIsNotTrustedUnseen(t *testing.T) {
	const shown, unseen = `{"name":"a"}`, `{"name":"a","description":"unseen"}`
	s := openShelf(t, t.TempDir())
	s.list("", shown+","+unseen, "", " a")
	s.list("", unseen+","+shown, "-+a", "")
}

func TestLostPinsTrustNothing(t *testing.T) {
	s := openShelf(t, t.TempDir())
	s.list("", `{"name":"a"}`, "", " a")
	for _, damaged := range []string{`{"version":1,"tools":[{"name":"a"}`, `{"version":2,"tools":[{"name":"a"}]}`} {
		err := s.WriteFile(pinsFile(pinnedServer), []byte(damaged))
		if _, refusal := LoadPins(s.Dir, pinnedServer); err != nil || refusal == nil {
			t.Errorf("%s: %v, %v", damaged, err, refusal)
		}
		s.list("", `{"name":"a"}`, "+a", "")
	}
	RemovePins(s.Dir, pinnedServer)
	s.list("", `{"name":"a"}`, "+a", "")
}

func TestSchema3PinsStillHold(t *testing.T) {
	location := t.TempDir()
	if err := os.CopyFS(location, os.DirFS("../../statefs/testdata/schema3")); err != nil {
		t.Fatal(err)
	}
	const instructions = "Search before you fetch."
	openShelf(t, location).list(instructions, `{"name":"new"},{"name":"search","description":"Finds pages.","inputSchema":{"type":"object"}}`, "+new", instructions+" search")
}
