package mcpproxy

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"github.com/steerholm/holm/mcpproxy/control"
)

// fingerprint is the same for calls that an approval covers alike.
func (c *call) fingerprint() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", c.identity()))
	return string(sum[:])
}

// awaitApproval returns nil once the owner has approved the call.
func (c *call) awaitApproval() *outcome {
	// The owner is not troubled with a call that a limit would stop anyway.
	if err := c.agent.counters.Check(c.verdict.Limits, time.Now()); err != nil {
		return c.deny(err.Error())
	}
	c.out.keepAlive()
	fingerprint := c.fingerprint()
	shown := control.Approval{Agent: c.agent.Name, Server: c.server.Name, Kind: string(c.kind), Tool: c.name, Arguments: json.RawMessage(c.args.Value())}
	id, err := c.agent.presence.approvals.Wait(c.ctx, fingerprint, shown, func(id string) {
		c.Logf("%s awaits approval for %.80q on %s; see it with: holm list approvals (%s)", shown.Agent, shown.Tool, shown.Server, id)
	})
	switch {
	case c.ctx.Err() != nil:
		c.approval = "it was awaiting approval"
		return c.lost(err)
	case err != nil && id == "":
		return c.deny(err.Error())
	case err != nil:
		return c.deny(fmt.Sprintf("%v (request %s)", err, id))
	}
	c.approved, c.approval = fingerprint, "approved by the owner (request "+id+")"
	return nil
}
