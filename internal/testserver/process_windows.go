package testserver

import (
	"errors"
	"os/exec"
)

// Windows has no root to give up, and no signal that pauses a process.

func confine(*exec.Cmd, bool) error { return nil }

func giveAway(string) error { return nil }

func freeze(int) error { return errors.ErrUnsupported }

func thaw(int) error { return errors.ErrUnsupported }
