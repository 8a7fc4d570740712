package check

import (
	"github.com/kcheck-dev/kcheck/internal/cluster"
	"github.com/kcheck-dev/kcheck/internal/object"
)

// Status is what the user would have seen.
type Status string

// The statuses that findings predict.
const (
	Rejected                   Status = "Rejected"
	FailedCreate               Status = "FailedCreate"
	FailedScheduling           Status = "FailedScheduling"
	ProvisioningFailed         Status = "ProvisioningFailed"
	FailedMount                Status = "FailedMount"
	InvalidImageName           Status = "InvalidImageName"
	ImagePullBackOff           Status = "ImagePullBackOff"
	ErrImageNeverPull          Status = "ErrImageNeverPull"
	CreateContainerConfigError Status = "CreateContainerConfigError"
	CreateContainerError       Status = "CreateContainerError"
	CrashLoopBackOff           Status = "CrashLoopBackOff"
	OOMKilled                  Status = "OOMKilled"
	Unhealthy                  Status = "Unhealthy"
	ProviderFailed             Status = "ProviderFailed"
	Evicted                    Status = "Evicted"
	NodeNotReady               Status = "NodeNotReady"
	Unreachable                Status = "Unreachable"
	RolloutStuck               Status = "RolloutStuck"
	FailedCreatePodSandBox     Status = "FailedCreatePodSandBox"
	PodInitializing            Status = "PodInitializing"
	FailedPreStopHook          Status = "FailedPreStopHook"
	PodOSNotSupported          Status = "PodOSNotSupported"
	SysctlForbidden            Status = "SysctlForbidden"
	SchedulingGated            Status = "SchedulingGated"
	// RefusedByNode stands for the kubelet's many reasons, such as OutOfcpu, to
	// refuse a pod that has bypassed the scheduler.
	RefusedByNode Status = "RefusedByNode"
	// Deleted is predicted for an object that holds data.
	Deleted Status = "Deleted"
	// Nothing is predicted by a finding about the run itself.
	Nothing Status = "Nothing"
)

// Finding is one predicted failure.
type Finding struct {
	// Rule and Severity are filled in by the pass. The user's configuration may
	// change the severity afterwards.
	Rule     string
	Severity Severity
	// Doubts are the reasons why the failure may not come about.
	Doubts Doubts
	// Predicts defaults to the rule's first status.
	Predicts Status
	// Message says what is wrong, in one lower-case line. It leaves out the
	// object and container, which drivers add.
	Message string
	// Help says how to mend it. Lines that start with two spaces are commands
	// or YAML to copy.
	Help string
	// Notes are lines of evidence, such as what the program said. They may differ from run to run.
	Notes []string

	// Object is nil only for a fault in the input that belongs to no object.
	Object    *object.Object
	Field     object.Path
	Container string
	// Culprit, unless 0, is the offset of a byte in the part of the field's text that is at fault. A chart may join several values there.
	Culprit int
	// Position is set by Locate, or by a rule that reports a fault in the input.
	Position object.Position
	// Scopes names the overlays and charts that have this finding, and Environments their clusters.
	Scopes, Environments []string

	// Unknown is why an unverified finding could not be settled. Those with
	// the same cause fold into one line.
	Unknown *cluster.Unknown
	// Absent is the object whose absence causes the finding, if any. It may be
	// about to arrive.
	Absent *object.Ref
	// Needs is another object that could not be looked up, or whose content is at fault.
	Needs *object.Ref
	// Fails is the workload that meets the predicted status, if that is not Object.
	Fails *object.Ref
	// Fix mends the manifest, if kcheck knows how.
	Fix *Fix
	// Observed is set if the failure has happened, and is not a prediction.
	Observed *Observation
}

// Fix is a change to the finding's object.
type Fix struct {
	// Title is imperative: "set imagePullPolicy to IfNotPresent".
	Title string
	// Safe means that it keeps the author's evident intent, and guesses nothing.
	Safe  bool
	Edits []Edit
}

// Edit changes one field. Missing parents are created, and an index one past
// the end of a list appends to it.
type Edit struct {
	Field object.Path
	// Value is the new scalar. It is written as a string, quoted if need be,
	// unless Literal.
	Value   string
	Literal bool
	// MoveTo, if set, moves or renames the field instead.
	MoveTo object.Path
}

// Guess is a fix that sets a field to what its author probably meant.
func Guess(field object.Path, value string) *Fix {
	return &Fix{Title: "change it to " + value, Edits: []Edit{{Field: field, Value: value}}}
}
