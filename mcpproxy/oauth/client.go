package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
)

// How a client proves itself to the token endpoint.
const (
	authNone  = "none"
	authBasic = "client_secret_basic"
	authPost  = "client_secret_post"
)

// A client is holm as one authorization server knows it.
type client struct {
	ID         string `json:"id"`
	Secret     secret `json:"secret,omitempty"`
	AuthMethod string `json:"auth_method"`
	// Given marks a client that the owner registered. The next login uses it again.
	Given       bool   `json:"given,omitempty"`
	RedirectURI string `json:"redirect_uri,omitempty"` // if the owner fixed it
}

// ErrNoClient means that the owner has to register a client.
var ErrNoClient = errors.New("holm could not register itself")

// givenClient returns the client that the owner names now, or named for the
// last login. Without an ID, one has yet to be registered.
func (o Options) givenClient(issuer *oauthex.AuthServerMeta, last *Session) (client, error) {
	c := client{ID: o.ClientID, Secret: secret(o.ClientSecret), RedirectURI: o.RedirectURI, Given: o.ClientID != ""}
	if last != nil && last.Client.Given && (c.ID == "" || c.ID == last.Client.ID) {
		if last.Issuer != issuer.Issuer {
			return c, fmt.Errorf("the client was registered with %q, and the server now names %q; if that is right, log out first", last.Issuer, issuer.Issuer)
		}
		c = client{ID: last.Client.ID, Secret: cmp.Or(c.Secret, last.Client.Secret), RedirectURI: cmp.Or(c.RedirectURI, last.Client.RedirectURI), Given: true}
	}
	if c.AuthMethod = authNone; c.Secret != "" {
		c.AuthMethod = firstOffered(issuer, authBasic, authPost)
	}
	return c, nil
}

// firstOffered falls back on the first method, as many servers list too few.
func firstOffered(issuer *oauthex.AuthServerMeta, methods ...string) string {
	offered := func(method string) bool { return slices.Contains(issuer.TokenEndpointAuthMethodsSupported, method) }
	return methods[max(0, slices.IndexFunc(methods, offered))]
}

// register makes a new client for each login: an old one may have lapsed, which
// only the browser would be told, and its port may be taken.
func (w web) register(issuer *oauthex.AuthServerMeta, redirectURI string) (client, error) {
	if issuer.RegistrationEndpoint == "" {
		return client{}, errors.New("the authorization server has no dynamic registration")
	}
	method := firstOffered(issuer, authNone, authBasic, authPost)
	got, err := oauthex.RegisterClient(context.Background(), issuer.RegistrationEndpoint, &oauthex.ClientRegistrationMetadata{
		ClientName: "Steerholm", ApplicationType: "native", RedirectURIs: []string{redirectURI}, TokenEndpointAuthMethod: method,
		GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
	}, w.client())
	if refused, ok := errors.AsType[*oauthex.ClientRegistrationError](err); ok {
		return client{}, refusal{refused.ErrorCode, refused.ErrorDescription}
	} else if unsent, ok := errors.AsType[*url.Error](err); ok {
		return client{}, unsent.Err
	} else if err != nil { // it quotes the body, which may hold a secret
		return client{}, errors.New("the authorization server did not answer with a client")
	}
	c := client{ID: got.ClientID, Secret: secret(got.ClientSecret), AuthMethod: cmp.Or(got.TokenEndpointAuthMethod, method)}
	if !slices.Contains([]string{authNone, authBasic, authPost}, c.AuthMethod) {
		return client{}, fmt.Errorf("the authorization server wants the method %.60q, which holm does not have", c.AuthMethod)
	}
	return c, nil
}
