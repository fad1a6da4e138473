//go:build unix && !linux

package testserver

import (
	"errors"
	"os/exec"
	"strconv"
	"syscall"
)

// diesWithParent cannot be had here: a server outlives a test binary that crashes.
func diesWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{} }

// children lists the ids of a process's children.
func children(pid int) ([]byte, error) {
	list, err := exec.Command("pgrep", "-P", strconv.Itoa(pid)).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		return nil, nil // it has none
	}
	return list, err
}
