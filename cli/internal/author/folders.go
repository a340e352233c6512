package author

import (
	"maps"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/steerholm/holm/glob"
	"github.com/steerholm/holm/mcpproxy/policy"
	"github.com/steerholm/holm/statefs"
)

// maxRulesForTool keeps a suggestion readable.
const maxRulesForTool = 12

// A footprint is the folders that the calls of one tool have touched.
type footprint struct {
	calls []map[string]string // for each distinct call, the folder of each path argument
	seen  map[string]bool
	loose map[string]bool // the arguments that no folder can describe
	count int
	times map[string]int // in how many calls each argument was given
}

func (f *footprint) add(args policy.Arguments, unknown []string, isDir func(string) bool) {
	if f.seen == nil {
		f.seen, f.loose, f.times = map[string]bool{}, map[string]bool{}, map[string]int{}
	}
	folders := map[string]string{}
	for name, text := range policy.Texts(args, math.MaxInt) {
		if !namesPath(name) {
			continue
		}
		folder, ok := folderOf(filepath.ToSlash(text), isDir)
		if earlier, again := folders[name]; again {
			folder = commonFolder(earlier, folder)
		}
		folders[name], f.loose[name] = folder, f.loose[name] || !ok || folder == path.Dir(folder)
	}
	for _, name := range unknown {
		f.loose[name] = true
	}
	var key strings.Builder
	for _, name := range slices.Sorted(maps.Keys(folders)) {
		f.times[name]++
		key.WriteString(name + "\x00" + folders[name] + "\x00")
	}
	if f.count++; !f.seen[key.String()] {
		f.seen[key.String()], f.calls = true, append(f.calls, folders)
	}
}

// folderOf returns the folder that stands for a value: itself if it is one, or
// else the one that holds it, unless that is too wide.
func folderOf(value string, isDir func(string) bool) (folder string, ok bool) {
	folder = path.Clean(value)
	if !path.IsAbs(value) && !filepath.IsAbs(value) || folder != strings.TrimSuffix(value, "/") || glob.Climbs(value) {
		return "", false
	}
	if folder == value && !isDir(value) && !tooWide(path.Dir(folder)) {
		folder = path.Dir(folder)
	}
	return folder, true
}

// tooWide reports whether a folder is the root, or the home directory or one above it.
func tooWide(folder string) bool {
	home, _ := os.UserHomeDir()
	return path.Dir(folder) == folder || path.Dir(folder) == "." || within(filepath.ToSlash(home), folder)
}

func within(name, folder string) bool {
	rest, found := strings.CutPrefix(name, strings.TrimSuffix(folder, "/"))
	return found && (rest == "" || rest[0] == '/')
}

func commonFolder(a, b string) string {
	for !within(b, a) && path.Dir(a) != a {
		a = path.Dir(a)
	}
	return a
}

// merge maps each folder to the one that it shares with its neighbours. They do
// not meet in a folder that is too wide, or just below the root, such as /tmp.
func merge(folders []string) map[string]string {
	slices.SortFunc(folders, func(a, b string) int { return strings.Compare(a+"/", b+"/") })
	merged := map[string]string{}
	for len(folders) > 0 {
		root, n := folders[0], 1
		for ; n < len(folders); n++ {
			common := commonFolder(root, folders[n])
			if common != root && (tooWide(common) || strings.Count(common, "/") < 2) {
				break
			}
			root = common
		}
		for _, folder := range folders[:n] {
			merged[folder] = root
		}
		folders = folders[n:]
	}
	return merged
}

// narrow returns rules that together allow the calls, each r with more policies.
// It is nil if there would be none to add, or too many rules.
func (f *footprint) narrow(r statefs.Rule, resolve policy.Resolver) (rules []statefs.Rule) {
	args := slices.DeleteFunc(slices.Sorted(maps.Keys(f.times)), func(name string) bool {
		top, _, _ := strings.Cut(name, ".")
		return f.loose[name] || f.loose[top] || strings.Contains(name, "=") || name != strings.TrimSpace(name)
	})
	roots, fallback := map[string]map[string]string{}, map[string]string{}
	for _, name := range args {
		var folders []string
		for _, call := range f.calls {
			if folder, given := call[name]; given {
				folders = append(folders, folder)
			}
		}
		roots[name], fallback[name] = merge(folders), folders[0]
	}
	made := map[string]bool{}
	for _, call := range f.calls {
		folders := make([]string, len(args))
		for i, name := range args {
			if folders[i] = roots[name][call[name]]; folders[i] == "" {
				folders[i] = roots[name][fallback[name]]
			}
		}
		if key := strings.Join(folders, "\x00"); !made[key] {
			if made[key] = true; len(args) == 0 || len(rules) == maxRulesForTool {
				return nil
			}
			if next := f.confine(r, args, folders, resolve); !slices.ContainsFunc(rules, next.Same) {
				rules = append(rules, next)
			}
		}
	}
	return rules
}

// confine keeps r's own policies, unless a new one is plainly inside them, so the result never allows more.
func (f *footprint) confine(r statefs.Rule, args, folders []string, resolve policy.Resolver) statefs.Rule {
	r.Policies, r.Required = slices.Clone(r.Policies), slices.Clone(r.Required)
	for i, name := range args {
		p := statefs.ArgPolicy{Arg: name, Match: statefs.Glob, Pattern: Folder(folders[i])}
		if resolve != nil {
			p.Resolved = policy.ResolvedPattern(p, resolve)
		}
		if !slices.ContainsFunc(r.Policies, func(own statefs.ArgPolicy) bool { return own.Arg == name && covers(p, own) }) {
			r.Policies = append(slices.DeleteFunc(r.Policies, func(own statefs.ArgPolicy) bool {
				return own.Arg == name && covers(own, p) && p.Resolved == ""
			}), p)
		}
		if f.times[name] == f.count && !strings.Contains(name, ".") && !slices.Contains(r.Required, name) {
			r.Required = append(r.Required, name)
		}
	}
	return r
}
