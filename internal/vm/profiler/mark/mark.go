// Package mark runs the instructions that tell the lab's profiler what to count.
// They do nothing else, so they are safe on hardware and in a guest. Their bytes
// are those of package instruction.
package mark

// Start makes the plug-in record. Only the host may call it.
func Start() { start() }

// Stop ends the recording.
func Stop() { stop() }

// Begin begins a lap, which is some operations that are timed together.
func Begin() { begin() }

// End ends the lap.
func End() { end() }
