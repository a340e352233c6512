package catalog

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
)

// Clients put their own prefix before a tool's name, and models take 64 characters.
const (
	maxNameLength = 48
	maxServerName = 256
	aliasKeeps    = maxNameLength - len("_12345678")
)

// An Offer is a tool or a prompt that an agent can see: its server's name, and its own.
type Offer struct{ Server, Name string }

// long returns the name that says which server is meant.
func (o Offer) long() string { return o.Server + "__" + o.Name }

func (o Offer) imitates(servers []string) bool {
	for end := range min(len(o.Name), maxServerName) {
		if prefix := o.Name[:end]; strings.HasPrefix(o.Name[end:], "__") && prefix != o.Server {
			if _, taken := slices.BinarySearch(servers, prefix); taken {
				return true
			}
		}
	}
	return false
}

// alias returns a name that every client accepts, in place of one that some do not.
func (o Offer) alias(name string) string {
	legal := strings.Map(legalRune, name)
	sum := sha256.Sum256([]byte(o.Server + "\x00" + o.Name))
	return legal[:min(len(legal), aliasKeeps)] + "_" + hex.EncodeToString(sum[:4])
}

func legalRune(r rune) rune {
	if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '-' {
		return r
	}
	return '_'
}

func isLegal(name string) bool {
	return name != "" && len(name) <= maxNameLength && strings.Map(legalRune, name) == name
}

// Names says what one agent calls each of its offers. It depends only on the set
// of offers, never on their order, and no offer can take over another's name:
// a name that two could mean reaches neither.
type Names struct {
	// Listed holds the name under which each offer is listed, or "" if every
	// name that it could have is contested.
	Listed []string

	qualified map[string][]int // long forms and aliases, which resolve first
	bare      map[string][]int
}

// NewNames names the offers. servers is the sorted names of all servers. An offer
// whose name begins like another server's long forms has only its own long form,
// or else it would inherit calls as soon as that server's tool was out of sight.
func NewNames(offers []Offer, servers ...string) *Names {
	n := &Names{Listed: make([]string, len(offers)), qualified: map[string][]int{}, bare: map[string][]int{}}
	for i, o := range offers {
		if !o.imitates(servers) {
			n.bare[o.Name] = append(n.bare[o.Name], i)
		}
		n.qualify(o.long(), i)
		n.qualify(o.alias(o.long()), i)
		if !isLegal(o.Name) {
			n.qualify(o.alias(o.Name), i)
		}
	}
	for i, o := range offers {
		only := func(name string) bool { return slices.Equal(n.Resolve(name), []int{i}) }
		switch {
		case only(o.Name) && isLegal(o.Name):
			n.Listed[i] = o.Name
		case only(o.Name) && only(o.alias(o.Name)):
			n.Listed[i] = o.alias(o.Name)
		case only(o.long()) && isLegal(o.long()):
			n.Listed[i] = o.long()
		case only(o.alias(o.long())):
			n.Listed[i] = o.alias(o.long())
		}
	}
	return n
}

func (n *Names) qualify(name string, offer int) {
	if !slices.Contains(n.qualified[name], offer) {
		n.qualified[name] = append(n.qualified[name], offer)
	}
}

// Resolve returns the indexes of the offers that a name could mean.
func (n *Names) Resolve(name string) []int {
	if offers, ok := n.qualified[name]; ok {
		return offers
	}
	return n.bare[name]
}
