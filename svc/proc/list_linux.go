package proc

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
)

func listProcesses() (all []relative) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		// The program's name comes first, in parentheses, and may hold anything.
		fields := string(stat[bytes.LastIndexByte(stat, ')')+1:])
		p, state := relative{pid: pid}, ""
		if _, err := fmt.Sscan(fields, &state, &p.parent, &p.group, &p.session); err == nil {
			all = append(all, p)
		}
	}
	return all
}
