package memstore

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/onceward/onceward"
)

// The hashes are few, so that keys share them, and lie on both sides of the table's end.
func TestATableAgreesWithAMap(t *testing.T) {
	const keys = 100
	random := rand.New(rand.NewPCG(1, 2))
	idOf := func(n int) id { return id{uint64(n%23*3-30) << 33, "n", strconv.Itoa(n)} }
	var got table
	want := map[id]uint64{}
	for version := range uint64(5000) {
		i := idOf(random.IntN(keys))
		switch e := got.find(i); {
		case version%200 == 199:
			spared := 2 + random.Uint64N(20)
			got.removeIf(func(e *entry) bool { return e.version()%spared != 0 })
			for i, v := range want {
				if v%spared != 0 {
					delete(want, i)
				}
			}
		case e == nil:
			got.add(newEntry(i.hash, &onceward.Record{Name: i.name, Key: i.key, Version: version}, 0))
			want[i] = version
		case random.IntN(2) == 0:
			got.remove(e)
			delete(want, i)
		}
		for n := range keys {
			v, held := want[idOf(n)]
			if e := got.find(idOf(n)); held != (e != nil) || (held && e.version() != v) || got.count != len(want) {
				t.Fatalf("after step %d, key %d is %v of %d entries; want version %d (held: %t) of %d", version, n, e, got.count, v, held, len(want))
			}
		}
	}
}
