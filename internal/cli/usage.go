package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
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

// explainFlagError adds the flag that was probably meant.
func explainFlagError(command *cobra.Command, err error) error {
	hint := ""
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		var names []string
		command.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
		name := unknown.GetSpecifiedName()
		if near := suggest.Nearest(name, names); near != "" {
			hint = "\nDid you mean --" + near + "?"
		} else if !command.HasParent() && slices.Contains([]string{"f", "k", "filename", "kustomize"}, name) {
			hint = "\nName files and folders without a flag, as in '" + command.CommandPath() + " deploy/'. Helm values go after --values"
		}
	}
	return fmt.Errorf("%w%s\nRun '%s --help' for usage", err, hint, command.CommandPath())
}

// refuseMistakenCommand explains a first word that is no path, and was probably meant as a command.
func refuseMistakenCommand(root *cobra.Command, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	word := paths[0]
	if _, err := os.Lstat(word); !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if slices.Contains([]string{"check", "lint", "validate", "run"}, word) {
		return fmt.Errorf("%q is neither a command nor a file: name the manifests directly, as in '%s deploy/'", word, root.CommandPath())
	}
	var names []string
	for _, command := range root.Commands() {
		names = append(names, command.Name())
	}
	if near := suggest.Nearest(word, names); near != "" {
		return fmt.Errorf("%q is neither a command nor a file: did you mean '%s %s'?", word, root.CommandPath(), near)
	}
	return nil
}
