package cli

var helpCommands []*command
