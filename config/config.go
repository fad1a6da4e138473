// Package config reads a Guard's global settings, which are hash, ttl, logging,
// lease and wait, from ONCEWARD_* variables and from a .properties file.
//
// It returns options for [onceward.New], one for each setting that was given.
// An option later in New's list beats them, and so does a function's or a call's own.
package config

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/onceward/onceward"
)

// FromEnv reads ONCEWARD_HASH, ONCEWARD_TTL, ONCEWARD_LOGGING, ONCEWARD_LEASE and
// ONCEWARD_WAIT. An empty variable counts as unset. Other ONCEWARD_* variables
// are left to the onceward command.
func FromEnv() ([]onceward.Option, error) {
	var opts []onceward.Option
	var errs []error
	for _, s := range settings {
		variable := "ONCEWARD_" + strings.ToUpper(s.name)
		text := strings.TrimSpace(os.Getenv(variable))
		if text == "" {
			continue
		}
		c, err := s.parse(text)
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", variable, err))
		}
		opts = append(opts, c.option)
	}
	if errs != nil {
		return nil, errors.Join(errs...)
	}
	return opts, nil
}

// Load reads a .properties file of up to 1 MiB and then the environment, which
// beats it. A key is a setting's name after "onceward." or, as in the Spring
// library, after "io.github.vitorcezli.idempotence.", in any letter case. An
// unknown key under these prefixes is an error, and all other keys are ignored.
//
// The error lists every mistake. For a missing file it matches [os.ErrNotExist].
func Load(path string) ([]onceward.Option, error) {
	file, fileErr := fromFile(path)
	env, envErr := FromEnv()
	if err := errors.Join(fileErr, envErr); err != nil {
		return nil, err
	}
	return append(file, env...), nil
}
