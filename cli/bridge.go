package cli

var agentSideCommands []*command
