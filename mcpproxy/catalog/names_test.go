package catalog

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestNames(t *testing.T) {
	longest := strings.Repeat("x", 48)
	for _, c := range []struct {
		offers   []Offer
		listed   []string
		resolves map[string][]int
	}{
		{[]Offer{{"a", "t"}, {"b", "t"}, {"b", "u"}}, []string{"a__t", "b__t", "u"},
			map[string][]int{"t": {0, 1}, "b__u": {2}, "a__u": nil, "U": nil}},
		{[]Offer{{"s", "a.b"}, {"s", "a b"}, {"s", "a_b"}}, []string{"a_b_407e8e5c", "a_b_eae83beb", "a_b"},
			map[string][]int{"a.b": {0}, "s__a b": {1}}},
		{[]Offer{{"s", longest}, {"s", "é" + longest}}, []string{longest, "_" + longest[:38] + "_c5285d95"}, nil},
		{[]Offer{{"a.b", "t"}, {"c", "t"}}, []string{"a_b__t_3907e39b", "c__t"}, map[string][]int{"a.b__t": {0}}},

		// A server that takes another's long form or alias for a name captures nothing.
		{[]Offer{{"a", "t"}, {"b", "a__t"}}, []string{"t", "b__a__t"}, map[string][]int{"a__t": {0}}},
		{[]Offer{{"s", "a.b"}, {"b", "a_b_407e8e5c"}}, []string{"a_b_407e8e5c", "b__a_b_407e8e5c"}, nil},
		{[]Offer{{"a", "b__c"}, {"a__b", "c"}}, []string{"b__c", "c"}, map[string][]int{"a__b__c": {0, 1}}},
	} {
		n := NewNames(c.offers)
		if !slices.Equal(n.Listed, c.listed) {
			t.Errorf("%q are listed as %q", c.offers, n.Listed)
		}
		for name, want := range c.resolves {
			if got := n.Resolve(name); !slices.Equal(got, want) {
				t.Errorf("among %q, %s means %v", c.offers, name, got)
			}
		}
	}
}

func TestNamesOfRandomOffers(t *testing.T) {
	random, legal := rand.New(rand.NewPCG(1, 2)), regexp.MustCompile(`^[A-Za-z0-9_-]{1,48}$`)
	pick := func(from []string) string { return from[random.IntN(len(from))] }
	for range 2000 {
		var offers []Offer
		names := []string{"t", "b__t", "t.", strings.Repeat("t", 47)}
		for range 6 {
			o := Offer{pick([]string{"a", "b", "a__b", "a.b"}), pick(names)}
			if !slices.Contains(offers, o) {
				// Later offers copy the names that this one could have.
				offers, names = append(offers, o), append(names, o.long(), o.alias(o.Name), o.alias(o.long()))
			}
		}
		shuffled := slices.Clone(offers)
		random.Shuffle(len(offers), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
		n, other := NewNames(offers), NewNames(shuffled)
		for i, name := range n.Listed {
			// Names that each lead to their own offer alone are also distinct.
			if name != "" && (!legal.MatchString(name) || !slices.Equal(n.Resolve(name), []int{i})) {
				t.Fatalf("among %q, offer %d is listed as %q, which means %v", offers, i, name, n.Resolve(name))
			}
			if long := n.Resolve(offers[i].long()); !slices.Contains(long, i) || name == "" && len(n.Resolve(offers[i].alias(offers[i].long()))) == 1 {
				t.Fatalf("among %q, offer %d cannot be reached", offers, i)
			}
			if name != other.Listed[slices.Index(shuffled, offers[i])] {
				t.Fatalf("%q are named otherwise than %q", offers, shuffled)
			}
		}
	}
}
