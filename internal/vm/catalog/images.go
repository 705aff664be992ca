package catalog

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"path"

	"github.com/kvmbench/kvmbench/internal/arch/machine"
)

//go:generate go run ./assemble guests

//go:embed guests/*/*.bin
var images embed.FS

// Image returns a bare-metal guest as QEMU loads it.
func Image(arch, name string) ([]byte, error) {
	code, err := images.ReadFile(path.Join("guests", arch, name+".bin"))
	if known, _ := machine.Find(arch); err != nil || !known.AsBIOS {
		return code, err
	}
	// A PC's BIOS fills 64 KiB and starts 16 bytes from its end. Put a far jump
	// to its first byte there.
	bios := make([]byte, 64<<10)
	copy(bios, code)
	copy(bios[len(bios)-16:], "\xea\x00\x00\x00\xf0")
	return bios, nil
}

// SourceSum hashes the guests' sources, so that a test can tell that the
// binaries are stale without having an assembler.
func SourceSum(guests fs.FS) (string, error) {
	hash := sha256.New()
	for _, pattern := range []string{"*/*.inc", "*/*.S"} {
		names, _ := fs.Glob(guests, pattern)
		for _, name := range names {
			source, err := fs.ReadFile(guests, name)
			if err != nil {
				return "", err
			}
			fmt.Fprintf(hash, "%s %q\n", name, source)
		}
	}
	return fmt.Sprintf("%x\n", hash.Sum(nil)), nil
}
