package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/steerholm/holm/statefs"
)

// Challenge returns the parameters of a response's Bearer challenge, and whether it has one.
func Challenge(header http.Header) (params map[string]string, found bool) {
	challenges, _ := oauthex.ParseWWWAuthenticate(header.Values("WWW-Authenticate"))
	for _, c := range challenges {
		if c.Scheme == "bearer" {
			return c.Params, true
		}
	}
	return nil, false
}

// provoke makes a harmless request without a token, for the sake of the challenge.
func (w web) provoke(server statefs.Server) (map[string]string, error) {
	header := http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	for name, value := range server.Headers {
		header.Set(name, value)
	}
	response, err := w.send(http.MethodPost, server.URL, header, `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`)
	if err != nil {
		return nil, err
	}
	response.Body.Close()
	params, _ := Challenge(response.Header)
	return params, nil
}

// findResource returns the server's own metadata: from the URL that its
// challenge named, or else from a well-known one.
func (w web) findResource(server *url.URL, named string) (*oauthex.ProtectedResourceMetadata, error) {
	root := origin(server) + "/.well-known/oauth-protected-resource"
	places := slices.Compact([]string{root + barePath(server), root})
	if named != "" {
		places = []string{named}
	}
	for _, place := range places {
		// The SDK's fetch knows only one right value for "resource", and hides the status.
		switch found, status, err := fetch[oauthex.ProtectedResourceMetadata](w, http.MethodGet, place, http.Header{}, ""); {
		case named == "" && err != nil && (status/100 == 4 || status == http.StatusOK): // some sites have a page at every path
		case err != nil:
			return nil, err
		case !covers(found.Resource, server):
			return nil, fmt.Errorf("it describes another resource, %.200q, whose tokens this server must not get", found.Resource)
		case len(found.AuthorizationServers) == 0:
			return nil, errors.New("it names no authorization server")
		default:
			return &found, nil
		}
	}
	// In revision 2025-03-26, a server is its own authorization server.
	return &oauthex.ProtectedResourceMetadata{Resource: origin(server) + barePath(server), AuthorizationServers: []string{origin(server)}}, nil
}

// covers reports whether a resource is the server's URL, or a level above it at the same origin.
func covers(resource string, server *url.URL) bool {
	u, err := url.Parse(resource)
	return err == nil && origin(u) == origin(server) && strings.HasPrefix(barePath(server)+"/", barePath(u)+"/") &&
		(u.RawQuery == "" || u.RawQuery == server.RawQuery) && u.Fragment == ""
}

// findIssuer returns an authorization server's metadata. The SDK checks that it names the same issuer.
func (w web) findIssuer(issuer string) (*oauthex.AuthServerMeta, error) {
	u, err := w.parse(issuer)
	if err != nil {
		return nil, err
	}
	const oauth, openID = "/.well-known/oauth-authorization-server", "/.well-known/openid-configuration"
	var failure error
	for _, place := range slices.Compact([]string{oauth + barePath(u), openID + barePath(u), barePath(u) + openID}) {
		found, err := oauthex.GetAuthServerMeta(context.Background(), origin(u)+place, issuer, w.client())
		if found != nil {
			return found, w.checkIssuer(found)
		}
		failure = cmp.Or(failure, err)
	}
	return nil, cmp.Or(failure, errors.New("it publishes no OAuth metadata; if the server takes a key instead, pass that with --header"))
}

func (w web) checkIssuer(issuer *oauthex.AuthServerMeta) error {
	if !slices.Contains(issuer.CodeChallengeMethodsSupported, "S256") {
		return errors.New("it does not offer PKCE with S256, without which a login could be stolen")
	}
	_, authorizationErr := w.parse(issuer.AuthorizationEndpoint)
	_, tokenErr := w.parse(issuer.TokenEndpoint)
	return cmp.Or(authorizationErr, tokenErr)
}
