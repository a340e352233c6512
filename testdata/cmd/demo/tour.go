package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	noteText   = "Ship on Friday."
	codeDenied = -31001
)

// A tour is the steps of the demo, in the order of this file.
type tour struct {
	holm
	project string // the one folder that is granted
	agent   struct{ Key, URL string }
}

func (t *tour) note() string { return filepath.Join(t.project, "notes.txt") }

// outside is not cleaned, as filepath.Join would have it.
func (t *tour) outside() string { return t.project + filepath.FromSlash("/../private.txt") }

func (t *tour) writeFiles(context.Context) error {
	return errors.Join(
		os.Mkdir(t.project, 0o700),
		os.WriteFile(t.note(), []byte(noteText), 0o600),
		os.WriteFile(t.outside(), []byte("Not for agents."), 0o600),
	)
}

func (t *tour) grant(ctx context.Context) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	fmt.Println("\n# Add a server that reads and writes any file, and let an agent read one folder.")
	if err := t.show(ctx, "add", "server", "files", "--command", quote(self)+" "+serverFlag); err != nil {
		return err
	}
	add := []string{"add", "agent", "demo", "--json"}
	fmt.Println("$", commandLine(add), "   # the key that it prints goes to the client")
	out, err := t.output(ctx, add...)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(out, &t.agent); err != nil {
		return err
	}
	return t.show(ctx, "grant", "demo", "files", "--tool", "read_file", "--args", "path="+filepath.Join(t.project, "**"))
}

// A bearer adds an access key to each request.
type bearer string

func (key bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(key))
	return http.DefaultTransport.RoundTrip(r)
}

func (t *tour) call(ctx context.Context) error {
	transport := &mcp.StreamableClientTransport{Endpoint: t.agent.URL, HTTPClient: &http.Client{Transport: bearer(t.agent.Key)}}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "demo", Version: "1"}, nil).Connect(ctx, transport, nil)
	if err != nil {
		return err
	}
	defer session.Close()

	fmt.Println("\n# The agent reads a file in that folder.")
	result, err := callTool(ctx, session, "read_file", readArgs{t.note()})
	if err != nil {
		return err
	}
	if result != noteText {
		return fmt.Errorf("the agent read %q, not %q", result, noteText)
	}
	fmt.Println("\n# It tries to climb out of the folder.")
	if err := wantDenial(callTool(ctx, session, "read_file", readArgs{t.outside()})); err != nil {
		return err
	}
	fmt.Println("\n# It tries a tool that it was not granted.")
	return wantDenial(callTool(ctx, session, "write_file", writeArgs{t.note(), "Ship today."}))
}

// callTool shows a call and its answer, and returns the answer's text.
func callTool[Args readArgs | writeArgs](ctx context.Context, session *mcp.ClientSession, tool string, args Args) (text string, err error) {
	shown, _ := json.Marshal(args)
	fmt.Printf("> %s %s\n", tool, shown)
	result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: args})
	if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok {
		fmt.Printf("< error %d: %s\n", refusal.Code, refusal.Message)
	}
	if err != nil {
		return "", err
	}
	for _, content := range result.Content {
		if part, ok := content.(*mcp.TextContent); ok {
			text += part.Text
		}
	}
	fmt.Println("<", text)
	return text, nil
}

func wantDenial(text string, err error) error {
	if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok && refusal.Code == codeDenied {
		return nil
	}
	return errors.Join(fmt.Errorf("the call was not denied, and its answer is %q", text), err)
}

func (t *tour) showLog(ctx context.Context) error {
	fmt.Println("\n# All three calls are on record.")
	if err := t.show(ctx, "log"); err != nil {
		return err
	}
	lines, err := t.output(ctx, "log", "--json")
	if err != nil {
		return err
	}
	type record struct{ Tool, Decision string }
	var got []record
	for line := range bytes.Lines(lines) {
		var r record
		if err := json.Unmarshal(line, &r); err != nil {
			return err
		}
		got = append(got, r)
	}
	if want := []record{{"read_file", "allowed"}, {"read_file", "denied"}, {"write_file", "denied"}}; !slices.Equal(got, want) {
		return fmt.Errorf("the log holds %v, not %v", got, want)
	}
	return nil
}

// invite hands the agent over to the user's own client, until the context ends.
func (t *tour) invite(ctx context.Context) error {
	fmt.Println("\n# Now try it with your own client.")
	if err := t.show(ctx, "rotate", "agent", "demo"); err != nil {
		return err
	}
	fmt.Printf("\n# Ask it to read %s. Its calls appear below.\n", t.note())
	fmt.Println("# Ctrl-C ends the demo and deletes its files.")
	follow := []string{"log", "-f", "-n", "0"}
	fmt.Println("$", commandLine(follow))
	cmd := t.command(ctx, follow...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Run(); ctx.Err() == nil {
		return err
	}
	return nil
}
