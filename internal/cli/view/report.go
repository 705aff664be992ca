package view

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/kvmbench/kvmbench/internal/report"
	"github.com/kvmbench/kvmbench/result"
)

func reportCommand() *cobra.Command {
	var options report.Options
	var formatName string
	cmd := &cobra.Command{
		Use:   "report FILE",
		Short: "Show the distributions in a result",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			format, err := report.FindFormat(formatName)
			if err != nil {
				return err
			}
			r, err := result.ReadFile(args[0])
			if err != nil {
				return err
			}
			shown, err := report.New(r, options)
			if err != nil {
				return err
			}
			return shown.Write(cmd.OutOrStdout(), cmd.ErrOrStderr(), format)
		},
	}
	cmd.Flags().StringVar(&options.Event, "event", "", "show one `KIND` of row: "+strings.Join(report.Events, ", "))
	cmd.Flags().StringVar(&formatName, "format", "text", "output `FORMAT`: "+strings.Join(report.Formats(), ", "))
	return cmd
}
