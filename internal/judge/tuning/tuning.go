// Package tuning holds every number that a verdict depends on, other than the
// thresholds of figure.Metrics, which users can set.
package tuning

// How sure a verdict must be.
const (
	// FalseAlarms is the chance of any regression, or any step in a history, when
	// nothing changed. A gate that runs nightly then cries wolf about three times a year.
	FalseAlarms = 0.01
	// Misses is the chance that a figure lies above the upper end of its interval.
	// It is not shared among figures, since a pass needs all of them.
	Misses = 0.05
	// Unproven is how many thresholds the upper end may reach in a pass. At 1, a
	// host whose boots differ by half a threshold could hardly ever pass.
	Unproven = 2
	// Far is how many thresholds a rise must reach for no noise to let it pass.
	// Boots that are worth judging do not differ by as much.
	Far = 5
	// Resolution is the least difference that is measured, as a share: two sides'
	// histograms are each within 0.1%. A rise that is past its threshold by less is
	// inconclusive, so that no one exit takes a pass to a regression.
	Resolution = 0.002
)

// What noise is assumed where it cannot be measured.
const (
	// Drift is the standard deviation of a real host's speed from run to run.
	// Published figures for quiet machines are 0.5% to 2.7%.
	Drift = 0.02
	// Repeat is the standard deviation between the lab's boots, as a share of a
	// figure's threshold. Round trips repeat within 0.05% there, and at this share
	// one boot a side still fails at the threshold among hundreds of figures.
	Repeat = 0.125
)

// What may be chance.
const (
	// OddBoots is the share of a run's boots that is trimmed at each end. It is the
	// usual choice for Yuen's test, and leaves out one boot of five.
	OddBoots = 0.2
	// Slowest is how many of a row's exits, in all boots together, may have been
	// preempted. They can make a verdict inconclusive, but not a regression.
	Slowest = 5
	// Stray is how many long exits one side may have where the other has none,
	// without a doubt. Three more than none is the first count that is seldom chance.
	Stray = 2
	// Few is the number of exits by which two boots differ for no reason: a tick or
	// two more, or exits that are cut in half where a recording begins and ends.
	Few = 10
)

// What figures are made of, and which matter.
const (
	// Tail is the share of a row's exits at either end that is not its body. Host
	// ticks and preemptions touch fewer than this on any host that is fit to measure on.
	Tail = 0.1
	// Material is the share of a workload's exit time that a part must add in order
	// to fail by itself. It is the narrowest default threshold of the whole.
	Material = 0.01
	// LessWork is the fall in exits at which a guest that counts no operations may
	// have stopped. It is twice the threshold of a rate, as for any other doubt.
	LessWork = 0.2
	// TestExits is the threshold of a rate in a test of a tree. Tests poll and print as
	// they like, and those that poll made a fifth more exits under another QEMU.
	TestExits = 1
	// Busy is the share of its time for which a boot may wait for a CPU. A wait can stretch
	// a time by its own share, and this is the narrowest threshold on a wall clock.
	Busy = 0.05
	// Unpaired is the share of a boot's exits that may lack their partner. More
	// could hide a change as large as a threshold.
	Unpaired = 0.02
)

// How a history is divided.
const (
	// EndNights is the most nights that stand for either end. More hardly narrow the
	// interval, and each is held in memory.
	EndNights = 12
	// CreepNights is the fewest nights that can show creep. With fewer, a slope and
	// a step fit equally well.
	CreepNights = 5
	// Spike is how many standard deviations one night must stand from both its
	// neighbours to be taken for an accident. Noise does not do that in 2,000 nights.
	Spike = 6
)
