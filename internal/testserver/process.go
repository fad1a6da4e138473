package testserver

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"time"
)

type process struct {
	cmd    *exec.Cmd
	exited chan struct{}
}

// spawn starts cmd with its output in a new file at logPath.
func spawn(cmd *exec.Cmd, logPath string) (*process, error) {
	log, err := os.Create(logPath)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }() // the child has its own copy
	cmd.Stdout, cmd.Stderr = log, log

	p := &process{cmd: cmd, exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		defer close(p.exited)
		// Linux signals the child when the thread that started it ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		started <- cmd.Start()
		_ = cmd.Wait() // it is meant to be killed
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

func (p *process) pid() int { return p.cmd.Process.Pid }

func (p *process) end(sig os.Signal) error {
	if p.cmd.Process.Signal(sig) != nil {
		_ = p.cmd.Process.Kill() // it has exited, or this is Windows
	} else if sig != os.Kill {
		_ = thaw(p.pid()) // a paused process handles no signal
	}
	select {
	case <-p.exited:
		return nil
	case <-time.After(patience):
		return errors.Join(fmt.Errorf("%s ignored %v", p.cmd.Path, sig), p.cmd.Process.Kill())
	}
}
