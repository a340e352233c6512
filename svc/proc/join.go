package proc

import "strings"

// Join returns the command that Split divides into just these words, on every
// system: it quotes, and never escapes with a backslash.
func Join(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		if word == "" || strings.ContainsAny(word, blanks+`"'\~`) {
			word = "'" + strings.ReplaceAll(word, "'", `'"'"'`) + "'"
		}
		quoted[i] = word
	}
	return strings.Join(quoted, " ")
}
