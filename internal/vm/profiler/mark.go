// This file runs the instructions that tell the lab's profiler what to count.
// They do nothing else, so they are safe on hardware and in a guest. Their bytes
// are those of package instruction.

package profiler

// StartCounting makes the plug-in record. Only the host may call it.
func StartCounting() { start() }

// StopCounting ends the recording.
func StopCounting() { stop() }

// BeginLap begins a lap, which is some operations that are timed together.
func BeginLap() { begin() }

// EndLap ends the lap.
func EndLap() { end() }
