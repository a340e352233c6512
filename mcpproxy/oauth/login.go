package oauth

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/steerholm/holm/statefs"
)

// Options say how to log in. Only Visit is required.
type Options struct {
	ClientID, ClientSecret string
	RedirectURI            string
	// Scopes replace those that the server asks for.
	Scopes []string
	// Challenge is the one that the daemon last met. A server may save it for certain calls.
	Challenge map[string]string
	// Visit sends the owner to a URL, without waiting.
	Visit func(address string, scopes []string)
}

// Login runs the authorization-code flow. It stores nothing, so the last
// session stays in force until the caller saves the new one.
func Login(dir *statefs.Dir, server statefs.Server, o Options) (*Session, error) {
	last, err := load(dir, server)
	if err != nil {
		return nil, err
	}
	w := webOf(server.URL)
	s, issuer, err := w.plan(server, o, last)
	if err != nil {
		return nil, err
	}
	listener, redirectURI, err := listen(s.Client.RedirectURI)
	if err != nil {
		return nil, fmt.Errorf("cannot await the browser: %w", err)
	}
	defer listener.Close()
	if !s.Client.Given {
		if s.Client, err = w.register(issuer, redirectURI); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrNoClient, err)
		}
	}

	state, verifier := rand.Text(), rand.Text()+rand.Text()
	o.Visit(s.authorizationURL(issuer, redirectURI, state, verifier), s.Scopes)
	query, err := awaitRedirect(listener, state)
	if err != nil {
		return nil, err
	}
	code, err := codeIn(query, issuer)
	if err != nil {
		return nil, err
	}
	return w.redeem(s, url.Values{
		"grant_type": {"authorization_code"}, "code": {code}, "code_verifier": {verifier}, "redirect_uri": {redirectURI},
	})
}

// plan finds out whom to ask for what, and returns a session without tokens.
func (w web) plan(server statefs.Server, o Options, last *Session) (s Session, issuer *oauthex.AuthServerMeta, err error) {
	challenge, err := w.provoke(server)
	if err != nil {
		return s, nil, err
	}
	u, _ := url.Parse(server.URL) // it has just been used
	resource, err := w.findResource(u, cmp.Or(challenge["resource_metadata"], o.Challenge["resource_metadata"]))
	if err != nil {
		return s, nil, fmt.Errorf("the server's resource metadata: %w", err)
	}
	if issuer, err = w.findIssuer(resource.AuthorizationServers[0]); err != nil {
		return s, nil, fmt.Errorf("the authorization server %.200q: %w", resource.AuthorizationServers[0], err)
	}
	s = Session{Source: source(server), Resource: resource.Resource, Issuer: issuer.Issuer, TokenEndpoint: issuer.TokenEndpoint}

	wanted := strings.Fields(challenge["scope"] + " " + o.Challenge["scope"])
	if last != nil && last.Issuer == s.Issuer {
		wanted = append(wanted, last.Scopes...)
	}
	s.Scopes = chooseScopes(issuer, o.Scopes, wanted, resource.ScopesSupported)
	s.Client, err = o.givenClient(issuer, last)
	return s, issuer, err
}

// chooseScopes takes the first choice that is not empty. With none, it asks for
// no refresh token either, as that scope would displace the default ones.
func chooseScopes(issuer *oauthex.AuthServerMeta, choices ...[]string) []string {
	const offline = "offline_access"
	for _, scopes := range choices {
		if len(scopes) == 0 {
			continue
		}
		if slices.Contains(issuer.ScopesSupported, offline) {
			scopes = append(slices.Clip(scopes), offline)
		}
		return slices.Compact(slices.Sorted(slices.Values(scopes)))
	}
	return nil
}

func (s *Session) authorizationURL(issuer *oauthex.AuthServerMeta, redirectURI, state, verifier string) string {
	u, _ := url.Parse(issuer.AuthorizationEndpoint) // checkIssuer has passed it
	query, digest := u.Query(), sha256.Sum256([]byte(verifier))
	maps.Copy(query, url.Values{
		"response_type": {"code"}, "client_id": {s.Client.ID}, "redirect_uri": {redirectURI}, "resource": {s.Resource}, "state": {state},
		"code_challenge": {base64.RawURLEncoding.EncodeToString(digest[:])}, "code_challenge_method": {"S256"},
	})
	query.Del("scope")
	if s.Scopes != nil {
		query.Set("scope", strings.Join(s.Scopes, " "))
	}
	u.RawQuery, u.Fragment = query.Encode(), ""
	return u.String()
}
