package sqlstore_test

import (
	"bytes"
	"fmt"
	"sync"
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/test/connect"
)

func TestReadsThatShareAQueryEachGetTheirOwnRecord(t *testing.T) {
	t.Parallel()
	store, _ := connect.Databases["PostgreSQL"](t).Fresh(t).Open(t)
	var readers sync.WaitGroup
	for i := range 48 {
		key, want := fmt.Sprintf("\x00\"\\,{%d", i), onceward.Record{}
		if size := []int{0, 10, 100 << 10}[i%3]; size > 0 {
			want = onceward.Record{Name: "name", Key: key, Version: uint64(i), Data: bytes.Repeat([]byte{byte(i)}, size)}
			if _, err := store.Swap(t.Context(), 0, want); err != nil {
				t.Fatal(err)
			}
		}
		readers.Go(func() {
			for range 30 {
				if got, err := store.Get(t.Context(), "name", key); err != nil || got.Version != want.Version || !bytes.Equal(got.Data, want.Data) {
					t.Errorf("%q has version %d and %d bytes: %v", key, got.Version, len(got.Data), err)
				}
			}
		})
	}
	readers.Wait()
}
