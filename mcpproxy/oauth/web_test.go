package oauth

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
)

func TestWhichURLsAServerMayName(t *testing.T) {
	for _, c := range []struct {
		address       string
		remote, local bool
	}{
		{"https://auth.example/a?b", true, true},
		{"http://127.0.0.1:8/a", false, true},
		{"http://[::1]/a", false, true},
		{"https://LOCALHOST/a", false, true},
		{"http://auth.example/a", false, false},
		{"http://localhost.example/a", false, false},
		{"https://good.example@auth.example/", false, false},
		{"https:///a", false, false},
		{"ssh://localhost/a", false, false},
		{"", false, false},
	} {
		for server, want := range map[string]bool{"https://mcp.example/mcp": c.remote, "http://localhost:8/mcp": c.local} {
			if _, err := webOf(server).parse(c.address); (err == nil) != want {
				t.Errorf("%s names %q: %v", server, c.address, err)
			}
		}
	}
}

func TestEveryRequestIsChecked(t *testing.T) {
	mock := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the request was sent") }))
	defer mock.Close()
	if _, err := (web{local: false}).client().Get(mock.URL); err == nil || !strings.Contains(err.Error(), "this machine") {
		t.Errorf("got %v", err)
	}
}

func TestWhichResourcesCoverAServer(t *testing.T) {
	server, _ := url.Parse("https://MCP.example:443/team/mcp?project=1")
	for resource, want := range map[string]bool{
		"https://mcp.example/team/mcp": true, "https://mcp.example/team/mcp/": true, "https://mcp.example/team/mcp?project=1": true,
		"https://mcp.example/team": true, "https://mcp.example": true,
		"https://mcp.example/te": false, "https://mcp.example/team/mcp/more": false, "https://mcp.example/team/mcp?project=2": false,
		"https://mcp.example/team/mcp#a": false, "http://mcp.example": false, "https://mcp.example:8443": false, "https://example": false, "": false,
	} {
		if covers(resource, server) != want {
			t.Errorf("%q: want %v", resource, want)
		}
	}
}

func TestRedirectURIIsOnLoopback(t *testing.T) {
	for uri, want := range map[string]bool{
		"http://localhost:8123/a": true, "http://[::1]:8123": true,
		"http://0.0.0.0:8123/a": false, "http://:8123/a": false, "https://localhost:8123/a": false, "http://localhost:0/a": false,
	} {
		if err := CheckRedirectURI(uri); (err == nil) != want {
			t.Errorf("%s: %v", uri, err)
		}
	}
}
