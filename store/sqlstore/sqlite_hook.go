package sqlstore

import (
	"context"
	"database/sql"
	"reflect"
	"sync/atomic"
)

// holdBack turns every commit but the store's into a rollback.
func (*sqliteEngine) holdBack(_ context.Context, conn *sql.Conn, _ *sql.Tx, ours *atomic.Bool) (func(context.Context) error, error) {
	restore := func(context.Context) error { return setCommitHook(conn, nil) }
	return restore, setCommitHook(conn, ours.Load)
}

// setCommitHook does nothing for a driver that has no hooks. It needs reflection,
// since each driver has a function type of its own for them.
func setCommitHook(conn *sql.Conn, allow func() bool) error {
	return conn.Raw(func(driverConn any) error {
		register := reflect.ValueOf(driverConn).MethodByName("RegisterCommitHook")
		if !register.IsValid() {
			return nil
		}
		kind := register.Type().In(0)
		hook := reflect.Zero(kind)
		if allow != nil {
			hook = reflect.MakeFunc(kind, func([]reflect.Value) []reflect.Value {
				veto := 1
				if allow() {
					veto = 0
				}
				return []reflect.Value{reflect.ValueOf(veto).Convert(kind.Out(0))}
			})
		}
		register.Call([]reflect.Value{hook})
		return nil
	})
}
