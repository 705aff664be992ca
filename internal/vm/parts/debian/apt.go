// Package debian fetches packages of any architecture through the machine's own
// apt sources and unpacks them into the user's cache. It needs no root, and
// leaves the machine's apt and dpkg state alone.
package debian

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/kvmbench/kvmbench/internal/base/workdir"
)

// ErrNoApt means that a package is not in the cache and cannot be fetched.
var ErrNoApt = errors.New("this machine has no apt-get")

// Archive is the packages of one architecture.
type Archive struct {
	// Arch is Debian's name for the architecture.
	Arch string
	// Release is the codename of a Debian release. Empty means the machine's own sources.
	Release string
	// Pack, if set, is asked for each folder in place of the cache.
	Pack Pack
	// Refresh fetches packages again although the cache has them.
	Refresh bool
	// Note is told of each fetch.
	Note func(string)
}

// Pack is a lab pack that is being read or written.
type Pack interface {
	// Folder returns the folder of a package, and may call fetch to get it.
	Folder(arch, name string, fetch func() (string, error)) (string, error)
}

// Pinned reports whether the user chose where the parts come from. No program
// that is installed on the machine may then stand in for one.
func (a Archive) Pinned() bool { return a.Release != "" || a.Pack != nil }

var packageName = regexp.MustCompile(`^[a-z0-9][a-z0-9.+-]+(=[0-9A-Za-z.+:~-]+)?$`)

// IsName reports whether name could be a package, with or without =VERSION.
func IsName(name string) bool { return packageName.MatchString(name) }

// Programs returns a folder holding the packages and all that they depend on.
func (a Archive) Programs(ctx context.Context, packages ...string) (string, error) {
	return a.tree(ctx, packages, func(apt *apt) error {
		_, err := apt.run(ctx, "apt-get", append([]string{"install", "-y", "-d", "--no-install-recommends"}, packages...)...)
		return err
	})
}

var kernelPart = regexp.MustCompile(`Depends: (linux-(?:image|binary|modules|base)-\S+)`)

// Kernel returns a folder holding a kernel package, or the packages that a
// kernel meta-package stands for.
func (a Archive) Kernel(ctx context.Context, name string) (string, error) {
	return a.tree(ctx, []string{name}, func(apt *apt) error {
		packages := []string{name}
		for i := 0; i < len(packages); i++ {
			out, err := apt.run(ctx, "apt-cache", "depends", "--important", packages[i])
			if err != nil {
				return err
			}
			for _, match := range kernelPart.FindAllStringSubmatch(out, -1) {
				if !slices.Contains(packages, match[1]) {
					packages = append(packages, match[1])
				}
			}
		}
		_, err := apt.run(ctx, "apt-get", append([]string{"download"}, packages...)...)
		return err
	})
}

func (a Archive) tree(ctx context.Context, packages []string, download func(*apt) error) (string, error) {
	for _, name := range packages {
		if !IsName(name) {
			return "", fmt.Errorf("%q is not the name of a Debian package", name)
		}
	}
	if a.Pack == nil {
		return a.fetch(ctx, packages, download)
	}
	return a.Pack.Folder(a.Arch, packages[0], func() (string, error) { return a.fetch(ctx, packages, download) })
}

func (a Archive) fetch(ctx context.Context, packages []string, download func(*apt) error) (string, error) {
	what := strings.Join(packages, " and ") + " for " + a.Arch
	if a.Release != "" {
		what += " from Debian " + a.Release
	}
	return workdir.Cached(ctx, filepath.Join(a.Release, a.Arch, strings.Join(packages, "_")), a.Refresh, func(dir string) error {
		if _, err := exec.LookPath("apt-get"); err != nil {
			return fmt.Errorf("cannot fetch %s: %w", what, ErrNoApt)
		}
		a.Note("fetching " + what + " into the cache")
		apt, err := newApt(filepath.Join(dir, ".apt"), a.Arch)
		if err == nil && a.Release != "" {
			err = apt.useRelease(ctx, a.Release)
		}
		if err != nil {
			return fmt.Errorf("cannot fetch %s: %w", what, err)
		}
		// A source that lacks this architecture fails the update, but matters
		// only if the packages then cannot be found.
		_, updateErr := apt.run(ctx, "apt-get", "update")
		if err := download(apt); err != nil {
			return fmt.Errorf("cannot fetch %s; check the name, the network and the machine's apt sources:\n%w", what, errors.Join(updateErr, err))
		}
		debs, _ := filepath.Glob(filepath.Join(apt.dir, "debs", "*.deb"))
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(runtime.NumCPU())
		for _, deb := range debs {
			group.Go(func() error { return Unpack(ctx, deb, dir) })
		}
		return errors.Join(group.Wait(), os.RemoveAll(apt.dir))
	})
}

// apt is a private apt state in which nothing is installed.
type apt struct {
	dir     string
	options []string
}

func newApt(dir, arch string) (*apt, error) {
	config := fmt.Sprintf(`#clear APT::Architectures;
#clear APT::Update;
APT::Architecture "%[2]s";
APT::Architectures { "%[2]s"; };
APT::Sandbox::User "";
Acquire::Languages "none";
Acquire::Retries "3";
Debug::NoLocking "true";
Dir::State::Lists "%[1]s/lists";
Dir::State::status "/dev/null";
Dir::Cache::archives "%[1]s/debs";
Dir::Cache::pkgcache "%[1]s/pkgcache.bin";
Dir::Cache::srcpkgcache "";
`, dir, arch)
	return &apt{dir: dir}, errors.Join(
		os.MkdirAll(filepath.Join(dir, "lists", "partial"), 0o755),
		os.MkdirAll(filepath.Join(dir, "debs", "partial"), 0o755),
		os.WriteFile(filepath.Join(dir, "apt.conf"), []byte(config), 0o644))
}

func (a *apt) run(ctx context.Context, program string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, program, slices.Concat([]string{"-c", filepath.Join(a.dir, "apt.conf")}, a.options, args)...)
	cmd.Dir = filepath.Join(a.dir, "debs")
	cmd.Env = append(os.Environ(), "LC_ALL=C")
	out, err := cmd.Output()
	var failed *exec.ExitError
	if errors.As(err, &failed) {
		err = fmt.Errorf("%s %s: %s", program, args[0], strings.TrimSpace(string(failed.Stderr)))
	}
	return string(out), errors.Join(ctx.Err(), err)
}

// keyring holds the keys that sign Debian's releases. Debian adds those of a new
// release to the one before it.
const keyring = "/usr/share/keyrings/debian-archive-keyring.gpg"

var codenames = map[string]string{"11": "bullseye", "12": "bookworm", "13": "trixie", "14": "forky", "15": "duke"}

var releaseName = regexp.MustCompile(`^(?:debian[ -]?)?(?:(\d+)|([a-z]+))$`)

// Codename returns the codename of a release that is given by it or by its number.
func Codename(release string) (string, error) {
	var codename string
	if match := releaseName.FindStringSubmatch(strings.ToLower(strings.TrimSpace(release))); match != nil {
		codename = cmp.Or(codenames[match[1]], match[2])
	}
	if codename == "" {
		return "", fmt.Errorf("%q is not a Debian release; give its codename or number, such as trixie or 13", release)
	}
	return codename, nil
}

// useRelease replaces the machine's sources with another release on the same mirrors.
func (a *apt) useRelease(ctx context.Context, release string) error {
	own, err := a.run(ctx, "apt-get", "indextargets", "--no-release-info", "--format", "$(COMPONENT) $(RELEASE) $(REPO_URI)")
	if err != nil {
		return err
	}
	sources := sourcesOf(release, own)
	if sources == "" {
		return errors.New("this machine's apt sources name no mirror of Debian; make a pack on a machine whose sources do, and use --lab-pack")
	}
	a.options = []string{"-oDir::Etc::SourceList=" + filepath.Join(a.dir, "sources.list"), "-oDir::Etc::SourceParts=/dev/null",
		"-oDir::Etc::Preferences=/dev/null", "-oDir::Etc::PreferencesParts=/dev/null", "-oAPT::Default-Release=",
		"-oAcquire::AllowInsecureRepositories=false", "-oAPT::Get::AllowUnauthenticated=false"}
	return os.WriteFile(filepath.Join(a.dir, "sources.list"), []byte(sources), 0o600) // A mirror's address may hold a password.
}

// sourcesOf turns lines of "COMPONENT SUITE MIRROR" into a sources.list for a release.
// Another vendor's archive that borrows Debian's names fails the signature check.
func sourcesOf(release, own string) string {
	suites := slices.AppendSeq([]string{"oldoldstable", "oldstable", "stable", "testing", "unstable", "sid"}, maps.Values(codenames))
	var lines []string
	for line := range strings.Lines(own) {
		fields := strings.Fields(line)
		if len(fields) != 3 || fields[0] != "main" {
			continue
		}
		suite, _, _ := strings.Cut(fields[1], "-")
		pocket := strings.TrimPrefix(fields[1], suite)
		if slices.Contains(suites, suite) && slices.Contains([]string{"", "-updates", "-security"}, pocket) {
			lines = append(lines, fmt.Sprintf("deb [signed-by=%s] %s %s main\n", keyring, fields[2], release+pocket))
		}
	}
	slices.Sort(lines)
	return strings.Join(slices.Compact(lines), "")
}
