package keys

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

func TestMint(t *testing.T) {
	const n = 2000
	form, seen, counts := regexp.MustCompile(`^steer_sk_[A-Za-z0-9]{43}$`), map[string]bool{}, map[rune]int{}
	for range n {
		key := Mint().Reveal()
		if !form.MatchString(key) || seen[key] {
			t.Fatalf("minted %s", key)
		}
		seen[key] = true
		for _, r := range key[len(keyStart):] {
			counts[r]++
		}
	}
	// A quarter of the mean is nine standard deviations.
	const mean = n * 43 / 62
	for _, r := range alphabet {
		if counts[r] < mean*3/4 || counts[r] > mean*5/4 {
			t.Errorf("%c was drawn %d times, and the mean is %d", r, counts[r], mean)
		}
	}
}

func TestKeyPrintsAsItsPrefix(t *testing.T) {
	key := Mint()
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%x"} {
		if got := fmt.Sprintf(verb, key); got != key.Reveal()[:15]+"..." {
			t.Errorf("%s gives %s", verb, got)
		}
	}
}

func TestHash(t *testing.T) {
	const stored = "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
	h, ok := ParseHash(stored)
	almost := h
	almost[len(almost)-1]++
	if !ok || h.String() != stored || !h.Equal(HashOf("abc")) || h.Equal(almost) {
		t.Errorf("got %v, %v", h, ok)
	}
	for _, other := range []string{"", "sha256:", "$2b$12$" + stored[7:], stored[7:], stored[:69], stored + "00", stored + "x"} {
		if _, ok := ParseHash(other); ok {
			t.Errorf("%q is taken for a hash", other)
		}
	}
}

func TestMask(t *testing.T) {
	key := Mint().Reveal()
	for text, want := range map[string]string{
		"no key":                 "no key",
		key[:15] + "...":         key[:15] + "...",
		key[:16]:                 "steer_sk_***",
		"a" + key + "," + key:    "asteer_sk_***,steer_sk_***",
		key + key + "steer_sk_.": "steer_sk_***steer_sk_***steer_sk_.",
	} {
		if got := Mask(text); got != want {
			t.Errorf("%s: got %s", text, got)
		}
	}
}

func TestNamesSecret(t *testing.T) {
	for names, want := range map[string]bool{
		"password DB_PASSWD passphrase clientSecret credentials Authorization Cookie": true,
		"api_key X-Api-Key AWS_ACCESS_KEY_ID private-key token access_token TOKEN_2":  true,
		"path key keyword author max_tokens tokenizer":                                false,
	} {
		for name := range strings.FieldsSeq(names) {
			if NamesSecret(name) != want {
				t.Errorf("%s: want %v", name, want)
			}
		}
	}
}
