package mapstore_test

import (
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/examples/mapstore"
	"github.com/onceward/onceward/store/storetest"
)

func TestContract(t *testing.T) {
	storetest.Run(t, func(*testing.T) onceward.Store { return new(mapstore.Store) })
}
