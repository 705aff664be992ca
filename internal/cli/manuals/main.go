// Manuals writes kvmbench's man pages and shell completions below the folder
// that it is given, laid out as in /usr/share.
package main

import (
	"errors"
	"log"
	"os"
	"path/filepath"

	"github.com/spf13/cobra/doc"

	"github.com/kvmbench/kvmbench/internal/cli"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: manuals FOLDER")
	}
	in := func(dir, name string) string {
		dir = filepath.Join(os.Args[1], dir)
		if err := os.MkdirAll(dir, 0o755); err != nil {
			log.Fatal(err)
		}
		return filepath.Join(dir, name)
	}
	root := cli.New()
	root.DisableAutoGenTag = true
	if err := errors.Join(
		doc.GenManTree(root, &doc.GenManHeader{Source: "kvmbench", Manual: "kvmbench manual"}, in("man/man1", "")),
		root.GenBashCompletionFileV2(in("bash-completion/completions", "kvmbench"), true),
		root.GenZshCompletionFile(in("zsh/vendor-completions", "_kvmbench")),
		root.GenFishCompletionFile(in("fish/vendor_completions.d", "kvmbench.fish"), true),
	); err != nil {
		log.Fatal(err)
	}
}
