package nearest

import "testing"

func TestOf(t *testing.T) {
	choices := []string{"git", "read_file", "read_files"}
	for typed, want := range map[string]string{"gti": "git", "GIT": "git", "readfile": "read_file", "read_filess": "read_files", "db": "", "write_file": ""} {
		if got := Of(typed, choices); got != want {
			t.Errorf("%s: %q, want %q", typed, got, want)
		}
	}
}
