package memstore_test

import (
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/store/memstore"
	"github.com/onceward/onceward/store/storetest"
)

func TestContract(t *testing.T) {
	storetest.Run(t, func(*testing.T) onceward.Store { return memstore.New() })
}

func TestContractHoldsForOneSharedStoreThatMayEvict(t *testing.T) {
	shared := memstore.New(memstore.Evict(), memstore.MaxKeys(10_000))
	storetest.Run(t, func(*testing.T) onceward.Store { return shared })
}
