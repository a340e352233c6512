package catalog

import (
	"strings"

	"github.com/steerholm/holm/glob"
)

// Fits reports whether a URI template (RFC 6570) could expand to uri. Any text
// may stand for an expression: this only tells servers apart, and grants nothing.
func Fits(template, uri string) bool {
	pattern := substitute(template, glob.Quote, func(string) string { return "*" })
	return glob.Compile(pattern, glob.Flat).Match(uri)
}

// Expand puts values in place of a template's simple expressions, as they are.
// The other expressions stay.
func Expand(template string, values map[string]string) string {
	return substitute(template, strings.Clone, func(expression string) string {
		name := strings.TrimRight(strings.TrimLeft(expression, "+/"), "*")
		value, known := values[name]
		switch {
		case !known:
			return "{" + expression + "}"
		case strings.HasPrefix(expression, "/"):
			return "/" + value
		}
		return value
	})
}

func substitute(template string, literal, expression func(string) string) string {
	var out strings.Builder
	for {
		before, rest, opens := strings.Cut(template, "{")
		inside, after, closes := strings.Cut(rest, "}")
		if !opens || !closes {
			return out.String() + literal(template)
		}
		out.WriteString(literal(before) + expression(inside))
		template = after
	}
}
