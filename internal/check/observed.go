package check

import "time"

// Observation is what a cluster reported of a failure that has happened.
type Observation struct {
	// Stage is the step that failed: create, schedule, volume, image,
	// container, probe, network or node.
	Stage string `json:"stage"`
	// Pods are those that fail for this cause.
	Pods []string `json:"pods"`
	// Evidence is in time order.
	Evidence []Evidence `json:"evidence"`
	// Log is the end of the failed container's log, with Secrets masked.
	Log []string `json:"log,omitempty"`
	// Next is the command to run next.
	Next string `json:"next"`
}

// Evidence is one event, condition or container state.
type Evidence struct {
	Time time.Time `json:"time,omitzero"`
	// Source names the object that it is about, as kind/name.
	Source  string `json:"source"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
	Count   int32  `json:"count,omitempty"`
}
