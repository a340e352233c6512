package update

import (
	"cmp"
	"testing"
)

func TestVersionOrder(t *testing.T) {
	ascending := []string{
		"unknown", "v0.0.0-20260102150405-0123456789ab+dirty", "v0.0.0-dev", "v0.9.0", "v0.10.0-2", "v0.10.0-beta",
		"v0.10.0-rc.2", "v0.10.0-rc.10", "v0.10.0-rc.10.1", "v0.10.0-rc.x", "v0.10.0", "v0.10.1", "v99999999999999999999.0.0",
	}
	for i, a := range ascending {
		for j, b := range ascending {
			if got := Compare(a, b); got != cmp.Compare(i, j) {
				t.Errorf("Compare(%s, %s) = %d", a, b, got)
			}
		}
	}
	if Compare("v1.2.3+dirty", "v1.2.3") != 0 {
		t.Error("build metadata counts")
	}
	for _, text := range []string{"", "1.2.3", "v1.2", "v1.2.3\n", "v1.2.3-", "v1.2.3-a/../b", "latest"} {
		if IsVersion(text) {
			t.Errorf("%q is a version", text)
		}
	}
}
