package self

import "runtime/debug"

// Module is the import path of the project.
const Module = "github.com/kvmbench/kvmbench"

// release is set by the linker in packaged builds.
var release string

// Version returns the release, the module's version, or "devel".
func Version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(info.Deps, &info.Main) {
			if module.Path == Module && module.Version != "" && module.Version != "(devel)" {
				return module.Version
			}
		}
	}
	return "devel"
}
