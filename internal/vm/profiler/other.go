//go:build !amd64 && !arm64 && !ppc64le

package profiler

func start() {}
func stop()  {}
func begin() {}
func end()   {}
