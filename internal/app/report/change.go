package report

import (
	"fmt"
	"strings"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Change is how the input differs from an earlier revision.
type Change struct {
	// Base is the name that the user gave, and Commit the merge base. That is empty before the first commit.
	Base   string `json:"base"`
	Commit string `json:"commit"`
	// Old counts the errors and warnings that both revisions have, and Mended those that only the base has.
	Old     int      `json:"old"`
	Mended  int      `json:"mended"`
	Effects []Effect `json:"effects,omitempty"`
}

// Action is what a deploy does to an object.
type Action string

// The actions.
const (
	Creates  Action = "create"
	Restarts Action = "restart"
	// Updates is a new image for pods that start later, as a CronJob's do.
	Updates Action = "update"
	Deletes Action = "delete"
	// Drops means that the input no longer has the object, and that the tool may or may not delete it.
	Drops Action = "drop"
)

// Effect is what a deploy does to one workload, or to an object that it removes.
type Effect struct {
	Action      Action        `json:"action"`
	Object      object.Ref    `json:"object"`
	Environment string        `json:"environment,omitempty"`
	Unit        string        `json:"unit,omitempty"`
	Images      []ImageChange `json:"images,omitempty"`
}

// ImageChange has no From for a new container.
type ImageChange struct {
	Container string `json:"container,omitempty"`
	From      string `json:"from,omitempty"`
	To        string `json:"to"`
}

func (c *Change) add(other *Change) *Change {
	if c == nil || other == nil {
		return other
	}
	c.Old, c.Mended, c.Effects = c.Old+other.Old, c.Mended+other.Mended, append(c.Effects, other.Effects...)
	return c
}

func (c *Change) since() string {
	if c.Commit == "" {
		return "an empty repository"
	}
	if short := c.Commit[:7]; !strings.HasPrefix(c.Base, short) {
		return fmt.Sprintf("%s (%s)", c.Base, short)
	}
	return c.Commit[:7]
}

func (c *Change) note() string {
	note := "Only what changed since " + c.since() + " is reported."
	if c.Mended > 0 {
		note += fmt.Sprintf(" The change mends %s.", suggest.Count(c.Mended, "finding"))
	}
	if c.Old > 0 {
		note += fmt.Sprintf(" The files that it affects had %s before, which a run without --base shows.", suggest.Count(c.Old, "other finding"))
	}
	return note
}
