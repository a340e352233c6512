package control

import (
	"encoding/json"
	"time"
)

// The operations on approvals. Their replies have Status.Approvals.
const (
	ListApprovals Op = "approvals"
	// Approve and Reject answer the request with the id Target.
	Approve Op = "approve"
	Reject  Op = "reject"
)

// An Approval is a call that awaits the owner's answer.
type Approval struct {
	ID        string          `json:"id"`
	Agent     string          `json:"agent"`
	Server    string          `json:"server"`
	Kind      string          `json:"kind"`
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments"` // whole
	Asked     time.Time       `json:"asked_at"`
	Expires   time.Time       `json:"expires_at"`
}
