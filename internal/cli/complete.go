package cli

import (
	"github.com/spf13/cobra"

	"github.com/kcheck-dev/kcheck/internal/cluster/profile"
)

// completeValues lets shells complete the flags that take one of a few words.
func completeValues(command *cobra.Command) {
	for flag, words := range map[string][]string{
		"profile":  profile.Names(),
		"fail-on":  {"error", "warning", "unverified"},
		"platform": {"linux/amd64", "linux/arm64", "windows/amd64"},
	} {
		// It fails only for a command without that flag.
		_ = command.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
	}
	for _, child := range command.Commands() {
		completeValues(child)
	}
}
