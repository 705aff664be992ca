package fault

import "fmt"

// Status ends the program with this status and no further message. Any other
// error is printed and ends the program with Error.
type Status int

// The exit statuses of every command. Success is a nil error.
const (
	Regression   Status = 1
	Failure      Status = 2
	Inconclusive Status = 3
)

func (s Status) Error() string { return fmt.Sprintf("exit status %d", int(s)) }
