package initramfs

import (
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
)

// Named returns the names of the files that have one of the prefixes, in order.
func (a *Archive) Named(prefixes ...string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(a.entries)), func(name string) bool {
		return a.entries[name].mode&typeLink != typeFile || !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	})
}

// Digest returns a short hash of the contents of the named files, or "" if there are none.
func (a *Archive) Digest(names []string) (string, error) {
	var sums []string
	for _, name := range names {
		e := a.entries[name]
		hash := sha256.New()
		hash.Write(e.data)
		if e.source != "" {
			f, err := os.Open(e.source)
			if err != nil {
				return "", err
			}
			_, err = io.Copy(hash, f)
			f.Close()
			if err != nil {
				return "", err
			}
		}
		sums = append(sums, string(hash.Sum(nil)))
	}
	if len(sums) == 0 {
		return "", nil
	}
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(strings.Join(sums, "")))), nil
}

// Fingerprint returns a hash of the whole archive, with its names.
func (a *Archive) Fingerprint() (string, error) {
	hash := sha256.New()
	err := a.write(hash)
	return fmt.Sprintf("%x", hash.Sum(nil)), err
}
