package redisstore

import (
	"fmt"
	"testing"
)

func TestACursorPassesBetweenReleases(t *testing.T) {
	const released = "1-%d-%d-%x-%x"
	want := position{master: 1, scan: 20, process: 0xab, layout: 0xcd}
	got, err := parseCursor(fmt.Sprintf(released, 1, 20, 0xab, 0xcd))
	if err != nil || got != want {
		t.Errorf("the first release's cursor reads as %+v, %v", got, err)
	}
	todays := fmt.Sprintf(cursorFormat, 1, 20, 0xab, 0xcd, 3)
	var old position
	_, err = fmt.Sscanf(todays, released, &old.master, &old.scan, &old.process, &old.layout)
	if err != nil || old != want {
		t.Errorf("the first release reads %s as %+v, %v", todays, old, err)
	}
	got, err = parseCursor(todays)
	if err != nil || got.doublings != 3 {
		t.Errorf("%s reads as %+v, %v", todays, got, err)
	}
}
