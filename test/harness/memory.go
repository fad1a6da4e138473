package harness

import (
	"fmt"
	"os"
	"strings"
)

// PeakMemory returns the most bytes that the running process has had resident.
// It needs Linux.
func (p *Proxy) PeakMemory() int64 {
	p.tb.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.process.Pid))
	if err != nil {
		p.tb.Fatal(err)
	}
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kib int64
	if _, err := fmt.Sscan(peak, &kib); err != nil {
		p.tb.Fatal(err)
	}
	return kib << 10
}
