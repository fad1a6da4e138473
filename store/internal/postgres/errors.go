package postgres

import (
	"errors"
	"fmt"
	"strings"

	"github.com/onceward/onceward/store/internal/sqlerr"
)

// The states of an error that show the work to have ended its transaction.
const (
	NoTransaction = "25P01"
	NoSavepoint   = "3B001"
)

// State returns the SQLSTATE of an error, which is empty if that is not the server's.
func State(err error) string {
	var server interface{ SQLState() string }
	if !errors.As(err, &server) {
		return ""
	}
	return server.SQLState()
}

// Error marks the errors with which the server rolls a statement back.
func Error(err error) error {
	state := State(err)
	switch state {
	case "55P03": // lock_not_available
		return sqlerr.Unapplied(fmt.Errorf("%w: %w", sqlerr.ErrHeld, err))
	case "40001", "40P01": // serialization_failure, deadlock_detected
		return sqlerr.Unapplied(fmt.Errorf("%w: %w", sqlerr.ErrConflict, err))
	case "25006": // read_only_sql_transaction
		return sqlerr.Unapplied(fmt.Errorf("%w: %w", sqlerr.ErrReadOnly, err))
	}
	// Bad data, a constraint, a failed transaction, a missing table or right, a trigger.
	for _, class := range []string{"22", "23", "25", "42", "P0"} {
		if strings.HasPrefix(state, class) {
			return sqlerr.Unapplied(err)
		}
	}
	return err
}

// FinishError names the cause of an error of [Tx.Finish].
func FinishError(err error) error {
	if State(err) == "22012" { // division_by_zero
		return sqlerr.ErrClaimGone
	}
	return err
}
