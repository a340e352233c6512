package cli

var migrateCommands []*command
