package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/kcheck-dev/kcheck/internal/base/version"
)

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print kcheck's version",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if found, err := os.Stat("version"); err == nil && found.IsDir() {
				command.PrintErrln("kcheck: to check the folder of that name, write ./version")
			}
			_, err := fmt.Fprintln(command.OutOrStdout(), "kcheck", version.String())
			return err
		},
	}
}
