package caller

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"
)

const (
	// loadPause is the least time between two loads, however many unknown keys tokens name.
	loadPause   = time.Second
	loadTimeout = 5 * time.Second
	// Keys are loaded again, so that one which was withdrawn stops working: beside the
	// requests after refreshAfter, and ahead of them after a quiet time of distrustAfter.
	refreshAfter  = 5 * time.Minute
	distrustAfter = 15 * time.Minute
)

var errNoKeys = errors.New("the signing keys cannot be loaded")

// A KeySet holds an issuer's public keys, and follows their rotation. While they
// cannot be loaded, it keeps those that it has.
type KeySet struct {
	read func(context.Context) ([]byte, error)
	log  *slog.Logger

	mu    sync.Mutex // guards what follows
	keys  []jose.JSONWebKey
	tried time.Time // when the last load ended
	next  *load     // the load that has yet to begin, or nil
	last  *load     // the latest that has not ended, or nil
}

// A load is one reading of the keys, for all who asked before it began.
type load struct {
	done chan struct{}
	keys []jose.JSONWebKey // set before done is closed; nil if it failed
}

// cached returns the keys that were last loaded, if any.
func (s *KeySet) cached(ctx context.Context) []jose.JSONWebKey {
	s.mu.Lock()
	keys, age := s.keys, time.Since(s.tried)
	if keys != nil && age > refreshAfter && age <= distrustAfter && s.last == nil {
		s.schedule()
	}
	s.mu.Unlock()
	if keys != nil && age > distrustAfter {
		if fresh, err := s.fresh(ctx); err == nil {
			return fresh
		}
	}
	return keys
}

// fresh waits for a load that begins after the call, so that a key which it lacks is surely not the issuer's.
func (s *KeySet) fresh(ctx context.Context) ([]jose.JSONWebKey, error) {
	s.mu.Lock()
	l := s.schedule()
	s.mu.Unlock()
	select {
	case <-ctx.Done():
	case <-l.done:
		if l.keys != nil {
			return l.keys, nil
		}
	}
	return nil, errNoKeys
}

// schedule needs s.mu.
func (s *KeySet) schedule() *load {
	if s.next == nil {
		s.next = &load{done: make(chan struct{})}
		go s.run(s.next, s.last)
		s.last = s.next
	}
	return s.next
}

// run ends by itself, within loadTimeout of beginning.
func (s *KeySet) run(l, previous *load) {
	defer close(l.done)
	if previous != nil {
		<-previous.done
	}
	s.mu.Lock()
	pause := time.Until(s.tried.Add(loadPause))
	s.mu.Unlock()
	time.Sleep(pause)

	s.mu.Lock()
	s.next = nil
	s.mu.Unlock()
	keys, err := s.load()
	if err != nil {
		s.log.Warn("the keys of --jwks cannot be loaded: tokens are checked with those loaded before, and any other gets 503", "error", err)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.tried, l.keys = time.Now(), keys
	if err == nil {
		s.keys = keys
	}
	if s.last == l {
		s.last = nil
	}
}

func (s *KeySet) load() ([]jose.JSONWebKey, error) {
	ctx, cancel := context.WithTimeout(context.Background(), loadTimeout)
	defer cancel()
	data, err := s.read(ctx)
	if err != nil {
		return nil, err
	}
	return parseKeys(data)
}
