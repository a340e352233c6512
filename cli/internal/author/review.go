package author

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/steerholm/holm/cli/internal/nearest"
	"github.com/steerholm/holm/glob"
	"github.com/steerholm/holm/mcpproxy/catalog"
	"github.com/steerholm/holm/mcpproxy/policy"
	"github.com/steerholm/holm/statefs"
)

// A Reviewer warns of the rules of one agent on one server that do not do what they seem to.
type Reviewer struct {
	Known  *catalog.Catalog // nil if the server has never listed
	Allows []statefs.Rule
	// Private holds the files that no pattern should cover, and what each of them is.
	Private []PrivateFile
}

// A PrivateFile is a file that holds a key or a secret.
type PrivateFile struct{ Path, What string }

// Review returns the warnings about some of the rules, each once.
func (v Reviewer) Review(rules []statefs.Rule, deny bool) (warnings []string) {
	for _, r := range rules {
		if r.Expired(time.Now()) {
			continue
		}
		found := slices.Concat(v.aboutName(r, deny), v.aboutArguments(r, deny), v.aboutPatterns(r, deny))
		if !deny {
			found = append(found, v.aboutOverlap(r)...)
		}
		for _, warning := range found {
			if !slices.Contains(warnings, warning) {
				warnings = append(warnings, warning)
			}
		}
	}
	return warnings
}

// offered returns the tools or prompts that a rule could be about, and false if they are not known.
func (v Reviewer) offered(r statefs.Rule) ([]*catalog.Item, bool) {
	switch {
	case v.Known != nil && r.About() == statefs.KindTool:
		return v.Known.Items[catalog.Tools], true
	case v.Known != nil && r.About() == statefs.KindPrompt:
		return v.Known.Items[catalog.Prompts], true
	}
	return nil, false
}

func (v Reviewer) matched(r statefs.Rule, deny bool) []*catalog.Item {
	items, _ := v.offered(r)
	name := policy.NameGlob(r)
	if deny {
		name = glob.Compile(r.Name, glob.Flat|glob.FoldCase)
	}
	return slices.DeleteFunc(slices.Clone(items), func(it *catalog.Item) bool { return !name.Match(it.Name) })
}

func names(items []*catalog.Item) (all []string) {
	for _, it := range items {
		all = append(all, it.Name)
	}
	return all
}

func suggestion(typed string, choices []string) string {
	if choice := nearest.Of(typed, choices); choice != "" {
		return fmt.Sprintf("; did you mean %q?", choice)
	}
	if len(choices) == 0 {
		return ""
	}
	return "; there are: " + some(choices)
}

// some joins the first few of a list.
func some(all []string) string {
	const most = 15
	if len(all) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(all[:most], ", "), len(all)-most)
	}
	return strings.Join(all, ", ")
}

func (v Reviewer) aboutName(r statefs.Rule, deny bool) []string {
	items, known := v.offered(r)
	switch {
	case r.About() == statefs.KindResource && r.Name == "*" && !deny:
		return []string{`in a URI, "*" stays within one level; for all resources, use --resource '**'`}
	case known && len(v.matched(r, deny)) == 0 && r.Name != "*":
		return []string{fmt.Sprintf("%q matches no %s that the server has listed%s", r.Name, r.About(), suggestion(r.Name, names(items)))}
	}
	return nil
}

// aboutArguments warns of tools that lack a constrained argument, since a policy
// applies only to an argument that is present.
func (v Reviewer) aboutArguments(r statefs.Rule, deny bool) (warnings []string) {
	args := slices.Clone(r.Required)
	for _, p := range r.Policies {
		args = append(args, p.Arg)
	}
	matched := v.matched(r, deny)
	for _, arg := range slices.Compact(slices.Sorted(slices.Values(args))) {
		var lacking, all []string
		for _, it := range matched {
			if own := it.ArgumentNames(); !slices.Contains(own, arg) {
				lacking, all = append(lacking, it.Name+" ("+takes(own)+")"), append(all, own...)
			}
		}
		constrained := slices.ContainsFunc(r.Policies, func(p statefs.ArgPolicy) bool { return p.Arg == arg })
		switch {
		case lacking == nil:
		case len(lacking) == len(matched):
			warnings = append(warnings, fmt.Sprintf("no %s that %q matches has an argument %q%s",
				r.About(), r.Name, arg, suggestion(arg, slices.Compact(slices.Sorted(slices.Values(all))))))
		case constrained && deny:
			warnings = append(warnings, fmt.Sprintf("the deny rule does not stop these, which have no argument %q: %s. "+
				"It is safer to allow only what is needed; for a folder, see grant --within DIR", arg, some(lacking)))
		case constrained:
			warnings = append(warnings, fmt.Sprintf("these have no argument %q, so the pattern does not restrict them: %s. "+
				"--require is no cure, as servers ignore a decoy argument. Name the tools with --tool, or for a folder use --within DIR", arg, some(lacking)))
		}
	}
	return warnings
}

func takes(arguments []string) string {
	if arguments == nil {
		return "takes none"
	}
	return "takes " + some(arguments)
}

func (v Reviewer) aboutPatterns(r statefs.Rule, deny bool) (warnings []string) {
	if err := policy.Check(r); err != nil {
		return []string{fmt.Sprintf("the rule %s does not compile, so it refuses what it is about: %v", Selector(r), err)}
	}
	for _, p := range r.Policies {
		dir, rest := glob.Split(p.Pattern, 0)
		switch {
		case p.Match == statefs.Regex:
		case strings.HasPrefix(p.Pattern, "~"):
			warnings = append(warnings, fmt.Sprintf(`"~" in %s is not expanded, so it matches only a "~" that the agent sends, and links are not checked; write the full path`, Quote(p.String())))
		case regexp.MustCompile(`^[a-z]+://[^/]*\*`).MatchString(p.Pattern) && !deny:
			warnings = append(warnings, fmt.Sprintf(`a wildcard in the host of %s also matches other hosts, as in https://other.test#.example.com/; name the host`, Quote(p.String())))
		case !filepath.IsAbs(dir) && !strings.HasPrefix(dir, "/") && !strings.Contains(p.Pattern, "://") && !strings.HasPrefix(rest, "**") &&
			(namesPath(p.Arg) && !deny || strings.HasPrefix(p.Pattern, "./") || strings.HasPrefix(p.Pattern, "../") || namesPath(p.Arg) && dir != ""):
			warnings = append(warnings, fmt.Sprintf("%s is a relative path: it is matched as text, from whichever folder the server starts, and links are not checked; write the full path", Quote(p.String())))
		}
		if !deny && p.Match == statefs.Glob && (namesPath(p.Arg) || dir != "") {
			warnings = append(warnings, v.aboutPrivate(p)...)
		}
	}
	return warnings
}

func (v Reviewer) aboutPrivate(p statefs.ArgPolicy) []string {
	var covered []string
	for _, file := range v.Private {
		for _, pattern := range []string{p.Pattern, p.Resolved} {
			if glob.Compile(filepath.ToSlash(pattern), 0).Match(filepath.ToSlash(file.Path)) && !slices.Contains(covered, file.What) {
				covered = append(covered, file.What)
			}
		}
	}
	if covered == nil {
		return nil
	}
	return []string{fmt.Sprintf("%s covers %s; grant a narrower folder", Quote(p.Pattern), strings.Join(covered, ", and "))}
}

// aboutOverlap warns of a restriction that another rule makes void, whichever of the two r is.
func (v Reviewer) aboutOverlap(r statefs.Rule) (warnings []string) {
	for _, other := range v.Allows {
		if other.About() != r.About() || other.Same(r) || other.Expired(time.Now()) {
			continue
		}
		for _, pair := range [][2]statefs.Rule{{r, other}, {other, r}} {
			if narrow, wide := pair[0], pair[1]; isLooser(wide, narrow) {
				if where, voided := v.overlap(narrow, wide); voided {
					warnings = append(warnings, fmt.Sprintf("the restriction in %s is void%s, because grants add up and the wider rule %s allows more; revoke that one",
						Selector(narrow), where, Selector(wide)))
				}
			}
		}
	}
	return warnings
}

// isLooser reports whether wide passes all the arguments that narrow does, and
// narrow is there to restrict. A narrow rule with a limit or an approval still does its work.
func isLooser(wide, narrow statefs.Rule) bool {
	for _, w := range wide.Policies {
		if !slices.ContainsFunc(narrow.Policies, func(n statefs.ArgPolicy) bool { return n.Arg == w.Arg && covers(w, n) }) {
			return false
		}
	}
	sameArguments := statefs.Rule{Policies: wide.Policies}.Same(statefs.Rule{Policies: narrow.Policies}) && len(wide.Required) == len(narrow.Required)
	return !sameArguments && !narrow.Holds() && !wide.Ask &&
		!slices.ContainsFunc(wide.Required, func(name string) bool { return !slices.Contains(narrow.Required, name) })
}

func covers(wide, narrow statefs.ArgPolicy) bool {
	dir, rest := glob.Split(wide.Pattern, 0)
	return wide.String() == narrow.String() ||
		wide.Match == statefs.Glob && narrow.Match == statefs.Glob && rest == "**" && strings.HasPrefix(narrow.Pattern, glob.Quote(dir))
}

// overlap reports whether wide has names of narrow's, and which if not all.
func (v Reviewer) overlap(narrow, wide statefs.Rule) (where string, found bool) {
	name, matched := policy.NameGlob(wide), v.matched(narrow, false)
	if len(matched) == 0 {
		return "", name.Match(narrow.Name)
	}
	shared := slices.DeleteFunc(names(matched), func(n string) bool { return !name.Match(n) })
	if len(shared) < len(matched) {
		where = " for " + some(shared)
	}
	return where, len(shared) > 0
}
