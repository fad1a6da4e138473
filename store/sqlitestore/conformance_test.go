package sqlitestore_test

import (
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/store/storetest"
)

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) onceward.Store { return open(t, tempPath(t)) })
}
