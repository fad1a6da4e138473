package redisstore

import (
	"errors"
	"testing"
)

func TestNoDoubtfulConnectionJoinsThePoolWhileKeysShareAScript(t *testing.T) {
	d := &directness{proven: true}
	if !d.rely() {
		t.Fatal("a proven client is not relied on")
	}
	d.doubted = true
	if d.rely() {
		t.Error("a client in doubt is relied on")
	}
	if err := d.admit(t.Context(), nil); !errors.Is(err, errRerouted) {
		t.Errorf("during a shared script: got %v, want errRerouted", err)
	}
	d.release()
	if err := d.admit(t.Context(), nil); err != nil {
		t.Errorf("after it: got %v", err)
	}
}
