package image

import (
	"fmt"

	"github.com/kcheck-dev/kcheck/internal/check"
	"github.com/kcheck-dev/kcheck/internal/model/pull"
	"github.com/kcheck-dev/kcheck/registry"
)

// mayNotExist reports that a wrong name is likelier than a missing login. Docker Hub
// refuses both alike, and most of what people pull from there is public.
func mayNotExist(p *pull.Pull) bool {
	return p.Ref.Host == registry.DockerHub && p.Resolved == nil && !p.Err.Mirrored
}

// refusedFor words a refusal, given what the pod lacks for a login.
func refusedFor(p *pull.Pull, lack string) string {
	if mayNotExist(p) {
		return fmt.Sprintf("Docker Hub has no public repository %q: it does not exist, or it is private and %s", p.Ref.Repository, lack)
	}
	return needsLogin(p) + ", and " + lack
}

// loginHelp puts the other causes of a refusal around the remedy for a missing login, the likeliest first.
func (j *pullWalk) loginHelp(p *pull.Pull, remedy string) string {
	declare := "\nIf nodes have their own access, declare it with " + j.Settings.Name(check.SettingNodeCredentials) + "."
	switch {
	case mayNotExist(p):
		return "check the spelling of " + p.Ref.Repository + ", and that the image was pushed.\nIf it is private: " + remedy + declare
	case p.Resolved == nil:
		return remedy + "\nA repository that does not exist gets the same refusal, so check its name too." + declare
	}
	return remedy + "\nYour own Docker login can see the image, but nodes do not share it." + declare
}
