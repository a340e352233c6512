// Authclient is holm as the conformance suite's client. It plays the owner, who
// logs in whenever holm asks for that, the owner's browser, and an agent.
//
// Usage: authclient HOLM SERVER_URL
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const maxLogins = 3

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: authclient HOLM SERVER_URL")
	}
	if err := run(os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func run(serverURL string) error {
	state, err := os.MkdirTemp("", "holm-auth")
	if err != nil {
		return err
	}
	defer os.RemoveAll(state)
	os.Setenv("STEERHOLM_CONFIG_DIR", state)
	os.Setenv("HOME", state)
	ctx, cancel := context.WithTimeout(context.Background(), 25*time.Second)
	defer cancel()

	var agent, status struct{ Key, URL string }
	added, err := holm(ctx, "add", "agent", "a", "--json").Output()
	if err := errors.Join(err, json.Unmarshal(added, &agent), holm(ctx, "add", "server", "s", "--url", serverURL).Run(), holm(ctx, "grant", "a", "s").Run()); err != nil {
		return err
	}
	daemon := holm(ctx, "serve", "--port", "0")
	if err := daemon.Start(); err != nil {
		return err
	}
	defer daemon.Wait()
	defer cancel()
	for ; status.URL == "" && ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		out, _ := holm(ctx, "status", "--json").Output()
		json.Unmarshal(out, &status)
	}

	for logins := 0; ; logins++ {
		err := callTool(ctx, status.URL, agent.Key)
		if err == nil || logins == maxLogins || !strings.Contains(err.Error(), "holm login server s") {
			return err
		}
		if err := login(ctx); err != nil {
			return err
		}
	}
}

func holm(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, os.Args[1], args...)
	cmd.Stderr = os.Stderr
	return cmd
}

func login(ctx context.Context) error {
	cmd := holm(ctx, "login", "server", "s", "--no-browser")
	var given struct {
		ID     string `json:"client_id"`
		Secret string `json:"client_secret"`
	}
	json.Unmarshal([]byte(os.Getenv("MCP_CONFORMANCE_CONTEXT")), &given)
	switch os.Getenv("MCP_CONFORMANCE_SCENARIO") {
	case "auth/pre-registration":
		cmd.Args = append(cmd.Args, "--client-id", given.ID, "--client-secret-env", "CLIENT_SECRET")
		cmd.Env = append(os.Environ(), "CLIENT_SECRET="+given.Secret)
	case "auth/basic-cimd": // the suite expects this name, and nothing fetches it
		cmd.Args = append(cmd.Args, "--client-id", "https://conformance-test.local/client-metadata.json")
	}
	stdout, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		return err
	}
	if lines := bufio.NewScanner(stdout); lines.Scan() {
		response, err := http.Get(lines.Text())
		if err == nil {
			response.Body.Close()
		}
		if err != nil || response.StatusCode != http.StatusOK {
			cmd.Process.Kill()
		}
	}
	return cmd.Wait()
}

type bearer string

func (key bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(key))
	return http.DefaultTransport.RoundTrip(r)
}

func callTool(ctx context.Context, endpoint, key string) error {
	transport := &mcp.StreamableClientTransport{Endpoint: endpoint, HTTPClient: &http.Client{Transport: bearer(key)}}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "authclient", Version: "1"}, nil).Connect(ctx, transport, nil)
	if err != nil {
		return fmt.Errorf("connecting to holm: %w", err)
	}
	defer session.Close()
	_, err = session.CallTool(ctx, &mcp.CallToolParams{Name: "test-tool"})
	return err
}
