package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kcheck-dev/kcheck/internal/base/text/escape"
)

// givenOnce are the flags of which a second reads as "this too". Dropping the first would pass what was never checked.
var givenOnce = map[string]string{
	"snapshot": severalClusters, "context": severalClusters, "profile": severalClusters,
	"config":   "merge the two files",
	"baseline": "record all findings in one file with --write-baseline",
}

const severalClusters = `run kcheck once for each cluster, or list them under "environments" in .kcheck.yaml`

// checkRepeats keeps a flag that takes one value from replacing an earlier one in silence.
// Most may still do so, since that is how a script's defaults are overridden.
func checkRepeats(command *cobra.Command, arguments []string) error {
	if command.DisableFlagParsing {
		return nil // A shell asks for completions.
	}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.AddFlagSet(command.Flags())
	given := map[string]string{}
	// ParseAll sets nothing.
	return flags.ParseAll(arguments, func(flag *pflag.Flag, value string) error {
		earlier, repeated := given[flag.Name]
		given[flag.Name] = value
		_, collects := flag.Value.(pflag.SliceValue)
		switch {
		case !repeated || collects || earlier == value:
		case givenOnce[flag.Name] != "":
			return fmt.Errorf("--%s takes one value, but got %q and %q: %s", flag.Name, earlier, value, givenOnce[flag.Name])
		default:
			command.PrintErrln(escape.Message(fmt.Sprintf("kcheck: --%s is given twice, so %q replaces %q", flag.Name, value, earlier)))
		}
		return nil
	})
}
