package setup

import (
	"log/slog"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/cmd/onceward/internal/keyring"
)

// guardSettings are those of the one Guard that all routes share.
type guardSettings struct {
	keyFile             string
	lease, storeTimeout time.Duration
	failOpen            bool
	maxMemory           int64
}

func (p *Process) registerGuard(f flags) {
	f.StringVar(&p.keyFile, keyring.Flag, "", keyring.Usage)
	f.duration(&p.lease, "lease", 30*time.Second, "how soon the keys of a dead proxy turn to doubt")
	f.duration(&p.storeTimeout, "store-timeout", 5*time.Second, "limit of each store operation")
	f.BoolVar(&p.failOpen, "fail-open", false, "forward unguarded while the store is down, so that a retry can run twice")
	f.size(&p.maxMemory, "max-memory", 256<<20, "memory for the bodies and responses of all guarded requests together")
}

func (p *Proxy) encryptionKeys() ([][]byte, error) {
	keys, err := keyring.Load(p.keyFile, p.Top.given(keyring.Flag))
	if err != nil {
		return nil, p.Top.locate(mistake(keyring.Flag, "%w", err))
	}
	return keys, nil
}

func (p *Proxy) newGuard(store onceward.Store, keys [][]byte, log *slog.Logger, options ...onceward.Option) (*onceward.Guard, error) {
	options = append(options, onceward.Logger(log), onceward.Lease(p.lease), onceward.StoreTimeout(p.storeTimeout))
	if p.failOpen {
		options = append(options, onceward.FailOpen())
	}
	if keys != nil {
		options = append(options, onceward.Encrypt(keys...))
	}
	g, err := onceward.New(store, options...)
	if err == nil {
		return g, nil
	}
	setting := "store-timeout"
	if _, leaseErr := onceward.New(store, onceward.Lease(p.lease)); leaseErr != nil {
		setting = "lease"
	}
	return nil, p.Top.locate(mistake(setting, "%w", err))
}
