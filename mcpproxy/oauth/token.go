package oauth

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	// refreshEarly is how long before its end a token is replaced, if it lives twice as long.
	refreshEarly = time.Minute
	maxLifetime  = 365 * 24 * time.Hour
)

// A refusal is an OAuth error response.
type refusal struct{ code, description string }

func (r refusal) Error() string {
	return fmt.Sprintf("the authorization server refused: %.300q", strings.TrimSuffix(r.code+": "+r.description, ": "))
}

type tokenResponse struct {
	AccessToken  secret      `json:"access_token"`
	RefreshToken secret      `json:"refresh_token"`
	TokenType    string      `json:"token_type"`
	ExpiresIn    json.Number `json:"expires_in"`
	Error        string      `json:"error"`
	Description  string      `json:"error_description"`
}

// redeem trades a grant for a copy of the session with new tokens.
func (w web) redeem(s Session, grant url.Values) (*Session, error) {
	header := http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}
	grant.Set("resource", s.Resource)
	s.Client.identify(header, grant)
	got, status, err := fetch[tokenResponse](w, http.MethodPost, s.TokenEndpoint, header, grant.Encode())
	switch {
	case got.Error != "" && status < 500 && status != http.StatusTooManyRequests:
		return nil, refusal{s.mask(got.Error), s.mask(got.Description)}
	case err != nil:
		return nil, fmt.Errorf("the token endpoint: %w", err)
	case !strings.EqualFold(got.TokenType, "Bearer") || !fitsHeader(string(got.AccessToken)):
		return nil, errors.New("the token endpoint did not answer with a Bearer token")
	}
	s.AccessToken, s.RefreshToken, s.RefreshAt = got.AccessToken, cmp.Or(got.RefreshToken, s.RefreshToken), time.Time{}
	if seconds, _ := got.ExpiresIn.Float64(); seconds > 0 {
		lifetime := time.Duration(min(seconds, maxLifetime.Seconds()) * float64(time.Second))
		s.RefreshAt = time.Now().UTC().Add(lifetime - min(refreshEarly, lifetime/2))
	}
	return &s, nil
}

func (c client) identify(header http.Header, form url.Values) {
	if c.AuthMethod == authBasic && c.Secret != "" {
		pair := url.QueryEscape(c.ID) + ":" + url.QueryEscape(string(c.Secret))
		header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(pair)))
		return
	}
	form.Set("client_id", c.ID)
	if c.AuthMethod == authPost && c.Secret != "" {
		form.Set("client_secret", string(c.Secret))
	}
}

func fitsHeader(token string) bool {
	return token != "" && !strings.ContainsFunc(token, func(r rune) bool { return r < ' ' || r > '~' })
}
