//go:build !linux

package statefs

import "os"

// Reserve claims disk space on Linux. Here, a full disk shows at the write.
func Reserve(*os.File, int64, int64) error { return nil }
