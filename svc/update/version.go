package update

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// splitVersion returns the three numbers of a semantic version, and its
// pre-release part. The numbers are empty if it is no version.
func splitVersion(version string) (numbers, pre string) {
	parts := regexp.MustCompile(`^v(\d+\.\d+\.\d+)(?:-([0-9A-Za-z.-]+))?(?:\+[0-9A-Za-z.-]+)?$`).FindStringSubmatch(version)
	if parts == nil {
		return "", ""
	}
	return parts[1], parts[2]
}

// IsVersion reports whether text is like v1.2.3 or v1.2.3-rc.1, which also makes it safe in a URL or a script.
func IsVersion(text string) bool {
	numbers, _ := splitVersion(text)
	return numbers != ""
}

// Compare orders versions as Semantic Versioning does.
func Compare(a, b string) int {
	aNumbers, aPre := splitVersion(a)
	bNumbers, bPre := splitVersion(b)
	order := compareFields(aPre, bPre)
	if aPre == "" || bPre == "" { // a release follows its pre-releases
		order = cmp.Compare(len(bPre), len(aPre))
	}
	return cmp.Or(compareFields(aNumbers, bNumbers), order)
}

func compareFields(a, b string) int {
	return slices.CompareFunc(strings.Split(a, "."), strings.Split(b, "."), func(a, b string) int {
		switch aIsNumber, bIsNumber := strings.Trim(a, "0123456789") == "", strings.Trim(b, "0123456789") == ""; {
		case aIsNumber && bIsNumber:
			return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
		case aIsNumber:
			return -1
		case bIsNumber:
			return 1
		}
		return cmp.Compare(a, b)
	})
}
