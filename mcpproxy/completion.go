package mcpproxy

import (
	"cmp"
	"errors"
	"slices"

	"github.com/steerholm/holm/mcpproxy/catalog"
	"github.com/steerholm/holm/mcpproxy/internal/wire"
	"github.com/steerholm/holm/mcpproxy/policy"
)

// readCompletion returns the prompt or template that a completion is for, and
// the arguments that are already settled. It is governed as that prompt or resource is.
func (c *call) readCompletion() (name, args wire.Value, err error) {
	ref, context := c.Params.Get("ref").Object(), c.Params.Get("context")
	c.list, name = catalog.Prompts, ref.Get("name")
	switch kind := ref.Get("type"); {
	case kind.Is("ref/resource"):
		c.list, name = catalog.Templates, ref.Get("uri")
	case !kind.Is("ref/prompt"):
		err = errors.New(`"ref" must be of the type "ref/prompt" or "ref/resource"`)
	}
	argument := c.Params.Get("argument").Object()
	if _, plain := argument.Get("name").AsKey(); !plain || !context.Missing() && context.Kind() != wire.KindObject {
		err = errors.New(`"argument" needs a plain "name", and "context" must be an object`)
	}
	return name, context.Get("arguments"),
		cmp.Or(err, ref.CheckCase("type", "name", "uri"), argument.CheckCase("name", "value"), context.Object().CheckCase("arguments"))
}

// decideCompletion lets a completion for a template through unless the settled
// values already spell a whole URI that is not granted.
func (c *call) decideCompletion(settled wire.Object) policy.Verdict {
	if uri := c.expand(settled.Without(c.completing())); c.rules.Visible() && !c.mayRead(uri) {
		return policy.Verdict{Reason: "the values given so far lead to a URI that is not granted"}
	}
	return policy.Verdict{Allowed: true}
}

func (c *call) completing() string { return c.Params.Get("argument").Get("name").Str() }

func (c *call) expand(args wire.Object) string {
	values := map[string]string{}
	for _, m := range args {
		values[m.Name()] = m.Value.Str()
	}
	return catalog.Expand(c.name, values)
}

func (c *call) mayRead(uri string) bool { return c.agent.mayRead(c.server.ID, uri) }

// filterCompletion leaves out the values that the agent could not use. They
// would show it names, such as those of files, from outside its grant.
func (c *call) filterCompletion(result wire.Object) wire.Object {
	completion := result.Get("completion").Object()
	values := slices.Collect(completion.Get("values").Elements())
	offered := len(values)
	values = slices.DeleteFunc(values, func(value wire.Value) bool {
		args := c.args.With(c.completing(), value)
		if c.list == catalog.Templates {
			return !c.mayRead(c.expand(args))
		}
		return !c.server.judge.Decide(c.rules, args).Allowed
	})
	if len(values) == offered {
		return result
	}
	return result.With("completion", completion.Without("total").With("values", wire.Array(values...)).Value())
}
