package mcpproxy

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/steerholm/holm/keys"
	"github.com/steerholm/holm/statefs"
)

const endpointPath = "/mcp"

const keyAdvice = `Steerholm needs an agent's access key, as the header "Authorization: Bearer KEY". ` +
	`Its owner gets one with: holm add agent NAME (or holm rotate agent NAME).`

// ServeHTTP checks a request in one order, and reads no body before it knows the agent.
func (d *daemon) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != endpointPath {
		// Clients take any other answer on a path such as /.well-known/… for an offer of OAuth.
		turnAway(w, http.StatusNotFound, "Steerholm serves only "+endpointPath+".")
		return
	}
	if !d.expects(r) {
		turnAway(w, http.StatusForbidden, "Steerholm does not serve this Origin or Host. Behind a proxy, name it with: holm serve --allow-host NAME")
		return
	}
	a := d.authenticate(r)
	if a == nil {
		askForKey(w)
		return
	}
	conn := r.Context().Value(connectionKey{}).(*connection)
	if !d.connections.claim(conn, a.presence) {
		turnAway(w, http.StatusTooManyRequests, fmt.Sprintf("This agent has reached Steerholm's limit of %d open connections.", maxConnections))
		return
	}
	x := &exchange{daemon: d, conn: conn, http: r, out: newReply(w, r), agent: a}
	defer conn.await(idlePatience)
	if conn.await(0); r.ContentLength != 0 {
		conn.await(bodyPatience)
	}
	switch r.Method {
	case http.MethodPost:
		x.post()
	case http.MethodGet:
		x.get()
	case http.MethodDelete:
		x.delete()
	default:
		w.Header().Set("Allow", "GET, POST, DELETE")
		turnAway(w, http.StatusMethodNotAllowed, "Steerholm takes GET, POST and DELETE.")
	}
}

// turnAway closes the connection, or else net/http would first read the body.
func turnAway(w http.ResponseWriter, status int, advice string) {
	w.Header().Set("Connection", "close")
	http.Error(w, advice, status)
}

func askForKey(w http.ResponseWriter) {
	w.Header().Set("WWW-Authenticate", "Bearer")
	turnAway(w, http.StatusUnauthorized, keyAdvice)
}

// expects keeps web pages out, also those that have pointed their own name at 127.0.0.1.
func (d *daemon) expects(r *http.Request) bool {
	for _, origin := range r.Header["Origin"] {
		if u, err := url.Parse(origin); err != nil || !d.knowsHost(u.Host) {
			return false
		}
	}
	return !d.loopback || d.knowsHost(r.Host)
}

func (d *daemon) knowsHost(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	return statefs.IsLoopback(host) || slices.ContainsFunc(d.AllowHosts, func(allowed string) bool { return strings.EqualFold(allowed, host) })
}

// authenticate returns the agent whose key the request carries, or nil.
func (d *daemon) authenticate(r *http.Request) *agent {
	scheme, key, _ := strings.Cut(onlyHeader(r, "Authorization"), " ")
	hash := keys.HashOf(strings.TrimLeft(key, " "))
	a := d.current.Load().byKey[keyIndex(hash[:])]
	if a == nil || !a.hash.Equal(hash) || !strings.EqualFold(scheme, "Bearer") {
		return nil
	}
	return a
}

// onlyHeader returns a header's value, or "" if it has none or several.
func onlyHeader(r *http.Request, name string) string {
	if values := r.Header[name]; len(values) == 1 {
		return values[0]
	}
	return ""
}
