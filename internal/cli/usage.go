package cli

import (
	"io"
	"strings"

	"github.com/spf13/cobra"
)

// showSwitchesBare blanks the "[=true|false]" that pflag writes after each switch.
func showSwitchesBare(root *cobra.Command) {
	const choice = "[=true|false]"
	usage := root.UsageFunc()
	root.SetUsageFunc(func(command *cobra.Command) error {
		out := command.OutOrStderr()
		defer command.SetOut(out)
		var text strings.Builder
		command.SetOut(&text)
		if err := usage(command); err != nil {
			return err
		}
		_, err := io.WriteString(out, strings.ReplaceAll(text.String(), choice, strings.Repeat(" ", len(choice))))
		return err
	})
}
