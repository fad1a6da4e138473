package testserver

import (
	"fmt"
	"os"
	"syscall"
)

func diesWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}

// children lists the ids of a process's children.
func children(pid int) ([]byte, error) {
	return os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", pid))
}
