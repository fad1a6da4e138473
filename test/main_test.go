// These tests run the real program, in processes of its own.
package test

import (
	"os"
	"testing"

	"github.com/onceward/onceward/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }
