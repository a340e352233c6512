package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/steerholm/holm/cli/internal/author"
	"github.com/steerholm/holm/keys"
)

// Everything that holm shows goes through this file: results to stdout, and
// warnings, errors and hints to stderr. Text from agents, servers and files
// must not be able to move the cursor, start a line or reorder one.

func acts(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp) }

// clean returns text as one harmless line, with access keys masked.
func clean(text string) string {
	return keys.Mask(strings.Map(func(r rune) rune {
		switch {
		case r == '\n' || r == '\t':
			return ' '
		case acts(r):
			return -1
		}
		return r
	}, text))
}

// printf prints a result. Only the format is trusted.
func printf(format string, args ...any) {
	for i, arg := range args {
		if _, isError := arg.(error); isError || reflect.ValueOf(arg).Kind() == reflect.String {
			args[i] = clean(fmt.Sprint(arg))
		}
	}
	fmt.Printf(format, args...)
}

// notef prints one line to stderr.
func notef(format string, args ...any) {
	fmt.Fprintln(os.Stderr, strings.TrimSpace(clean(fmt.Sprintf(format, args...))))
}

func warnf(format string, args ...any) { notef("warning: "+format, args...) }

func hintf(format string, args ...any) { notef("hint: "+format, args...) }

// printTable prints rows in aligned columns.
func printTable(rows [][]string) {
	var table bytes.Buffer
	w := tabwriter.NewWriter(&table, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for _, cell := range row {
			fmt.Fprint(w, clean(cell), "\t")
		}
		fmt.Fprintln(w)
	}
	w.Flush()
	for line := range strings.Lines(table.String()) {
		fmt.Println(strings.TrimRight(line, " \n"))
	}
}

// printSection prints indented rows under a title, if there are any.
func printSection(title string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	printf("\n%s:\n", title)
	for _, row := range rows {
		row[0] = "  " + row[0]
	}
	printTable(rows)
}

func oneColumn(lines []string) (rows [][]string) {
	for _, line := range lines {
		rows = append(rows, []string{line})
	}
	return rows
}

func printJSON[T any](value T) error {
	var out bytes.Buffer
	e := json.NewEncoder(&out)
	e.SetEscapeHTML(false)
	e.SetIndent("", "  ")
	if err := e.Encode(value); err != nil {
		return err
	}
	return printJSONText(bytes.TrimSpace(out.Bytes()))
}

// show prints a result as text, or with --json as that.
func (in *invocation) show(result interface{ print() }) error {
	if in.Has(jsonFlag.Name) {
		return printJSON(result)
	}
	result.print()
	return nil
}

// printJSONText escapes, rather than strips, what could act on a terminal, so that nothing is lost.
func printJSONText(text []byte) error {
	out := make([]byte, 0, len(text)+1)
	for _, r := range string(text) {
		if r < 0x7f || !acts(r) {
			out = append(out, string(r)...)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	_, err := os.Stdout.Write(append(out, '\n'))
	return err
}

// orEmpty keeps a list from being null in JSON.
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}

// quote makes text one word in a command that is suggested to the owner.
func quote(text string) string { return author.Quote(text) }

// span says roughly how long something took.
func span(d time.Duration) string {
	switch s := int(d.Seconds()); {
	case s < 60:
		return fmt.Sprintf("%ds", s)
	case s < 3600:
		return fmt.Sprintf("%dm%02ds", s/60, s%60)
	case s < 86400:
		return fmt.Sprintf("%dh%02dm", s/3600, s%3600/60)
	default:
		return fmt.Sprintf("%dd%02dh", s/86400, s%86400/3600)
	}
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
