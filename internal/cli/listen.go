package cli

import (
	"fmt"
	"net"

	"github.com/spf13/cobra"

	"github.com/kvmbench/kvmbench/internal/base/progress"
	"github.com/kvmbench/kvmbench/internal/study/exporter"
	"github.com/kvmbench/kvmbench/internal/trace/capture"
)

// serve is live with --listen.
func (f *liveFlags) serve(cmd *cobra.Command, options capture.Options) error {
	for _, name := range []string{"event", "group-by", "key", "top", "histogram", "duration", "perf", "stdio", "display", "count"} {
		if cmd.Flags().Changed(name) {
			return fmt.Errorf("--%s is for tables, and --listen prints none; give one or the other", name)
		}
	}
	if _, port, err := net.SplitHostPort(f.listen); err != nil || port == "" {
		return fmt.Errorf("--listen: %q is not an address and a port; write it as 127.0.0.1:9477, or as :9477 for every interface", f.listen)
	}
	listener, err := net.Listen("tcp", f.listen)
	if err != nil {
		return fmt.Errorf("%w; give --listen an address of this host with a free port", err)
	}
	defer listener.Close()
	return exporter.Serve(cmd.Context(), listener, options, progress.New(cmd.ErrOrStderr()).Note)
}
