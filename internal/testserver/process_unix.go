//go:build unix

package testserver

import (
	"errors"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"strings"
	"syscall"
)

// confine ties cmd's life to this process, and takes root from it if asked.
func confine(cmd *exec.Cmd, unprivileged bool) error {
	cmd.SysProcAttr = diesWithParent()
	if !unprivileged || os.Geteuid() != 0 {
		return nil
	}
	uid, gid, err := nobody()
	cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	return err
}

// giveAway hands a file to the user that unprivileged servers run as.
func giveAway(path string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	uid, gid, err := nobody()
	if err != nil {
		return err
	}
	return os.Chown(path, uid, gid)
}

func nobody() (uid, gid int, err error) {
	u, err := user.Lookup("nobody")
	if err != nil {
		return 0, 0, err
	}
	uid, uidErr := strconv.Atoi(u.Uid)
	gid, gidErr := strconv.Atoi(u.Gid)
	return uid, gid, errors.Join(uidErr, gidErr)
}

// freeze waits for the stop. Until the thread that gets the signal has had its turn,
// the others go on answering.
func freeze(pid int) error {
	if err := signalFamily(pid, syscall.SIGSTOP); err != nil {
		return err
	}
	for {
		if _, err := syscall.Wait4(pid, nil, syscall.WUNTRACED, nil); !errors.Is(err, syscall.EINTR) {
			return err
		}
	}
}

func thaw(pid int) error { return signalFamily(pid, syscall.SIGCONT) }

// signalFamily signals a process and its children. A process group would not
// do, since each of PostgreSQL's children leaves it.
func signalFamily(pid int, sig syscall.Signal) error {
	if err := syscall.Kill(pid, sig); err != nil {
		return err
	}
	list, err := children(pid)
	for field := range strings.FieldsSeq(string(list)) {
		if child, err := strconv.Atoi(field); err == nil {
			_ = syscall.Kill(child, sig) // it may have just exited
		}
	}
	return err
}
