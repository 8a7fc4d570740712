package cli

import (
	"cmp"
	"fmt"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/kcheck-dev/kcheck/internal/app/catalog"
	"github.com/kcheck-dev/kcheck/internal/app/why"
	"github.com/kcheck-dev/kcheck/internal/base/text/suggest"
	"github.com/kcheck-dev/kcheck/internal/check"
)

func (a *App) rulesCommand() *cobra.Command {
	return &cobra.Command{
		Use:       "rules [RULE]",
		Short:     "List the rules, or explain one",
		Args:      cobra.MaximumNArgs(1),
		ValidArgs: catalog.Names(),
		RunE: func(_ *cobra.Command, names []string) error {
			if len(names) == 0 {
				return a.listRules()
			}
			return a.explainRule(names[0])
		},
	}
}

func (a *App) listRules() error {
	table := tabwriter.NewWriter(a.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "RULE\tPREDICTS\tWHEN")
	for _, rule := range catalog.Rules() {
		fmt.Fprintf(table, "%s\t%s\t%s\n", rule.Name, rule.Predicts[0], rule.Summary)
	}
	return table.Flush()
}

func (a *App) explainRule(name string) error {
	rule := cmp.Or(catalog.Named(name), check.ByName(why.Causes())[name])
	if rule == nil {
		if near := suggest.Nearest(name, catalog.Names()); near != "" {
			return fmt.Errorf("there is no rule %q: did you mean %s?", name, near)
		}
		return fmt.Errorf("there is no rule %q: run 'kcheck rules' for the list", name)
	}
	_, err := fmt.Fprintf(a.Stdout, "%s\n\n%s\n\nPredicts: %s\n\n%s\n", rule.Name, rule.Summary, rule.Statuses(), rule.Doc)
	return err
}
