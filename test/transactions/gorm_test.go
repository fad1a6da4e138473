package transactions_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"gorm.io/driver/mysql"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/contrib/oncegorm"
	"github.com/onceward/onceward/internal/testserver"
)

type Parcel struct {
	ID    int64
	Name  string
	Items []Item
}

type Item struct{ ID, ParcelID int64 }

func TestGORMWritesOnlyInTheTransaction(t *testing.T) {
	t.Run("PostgreSQL", func(t *testing.T) {
		t.Parallel()
		db, g := database{"pgx", testserver.Postgres(t).URL}.open(t)
		checkGORM(t, g, postgres.New(postgres.Config{Conn: db}), &gorm.Config{Logger: logger.Discard})
	})
	t.Run("MariaDB with prepared statements", func(t *testing.T) {
		t.Parallel()
		db, g := database{"mysql", testserver.MariaDB(t).DSN}.open(t)
		checkGORM(t, g, mysql.New(mysql.Config{Conn: db}), &gorm.Config{Logger: logger.Discard, PrepareStmt: true})
	})
}

func checkGORM(t *testing.T, g *onceward.Guard, dialector gorm.Dialector, config *gorm.Config) {
	orm, err := gorm.Open(dialector, config)
	must(t, err)
	must(t, orm.AutoMigrate(&Parcel{}, &Item{}))
	db, err := oncegorm.New(orm)
	must(t, err)

	create := func(tx *gorm.DB) error { return tx.Create(&Parcel{Items: []Item{{}}}).Error }
	errNo := errors.New("no")
	call := func(key string, work func(context.Context) error, then error, opts ...onceward.CallOption) error {
		_, err := onceward.Do(t.Context(), g, "op", key, func(ctx context.Context) (int, error) {
			return 0, errors.Join(work(ctx), then)
		}, opts...)
		return err
	}
	wantRows := func(when string, want int64) {
		var parcels, items int64
		must(t, errors.Join(orm.Model(&Parcel{}).Count(&parcels).Error, orm.Model(&Item{}).Count(&items).Error))
		if parcels != want || items != want {
			t.Errorf("%s: %d parcels and %d items, want %d", when, parcels, items, want)
		}
		must(t, errors.Join(orm.Exec("DELETE FROM items").Error, orm.Exec("DELETE FROM parcels").Error))
	}

	for name, work := range map[string]func(context.Context) error{
		"Create": func(ctx context.Context) error { return create(db.Tx(ctx)) },
		"generics": func(ctx context.Context) error {
			return gorm.G[Parcel](db.Tx(ctx)).Create(ctx, &Parcel{Items: []Item{{}}})
		},
		"new session": func(ctx context.Context) error { return create(db.Tx(ctx).Session(&gorm.Session{NewDB: true})) },
		"prepared":    func(ctx context.Context) error { return create(db.Tx(ctx).Session(&gorm.Session{PrepareStmt: true})) },
		"savepoints": func(ctx context.Context) error {
			_ = db.Tx(ctx).Transaction(func(tx *gorm.DB) error { return errors.Join(create(tx), errNo) })
			return db.Tx(ctx).Transaction(create)
		},
		"savepoints whose context has ended": func(ctx context.Context) error {
			part, cancel := context.WithCancel(ctx)
			defer cancel()
			for range 2 { // it ends in the first, and before the second
				_ = db.Tx(part).Transaction(func(tx *gorm.DB) error {
					defer cancel()
					return errors.Join(create(tx), errNo)
				})
			}
			return create(db.Tx(ctx))
		},
	} {
		if err := call(name, work, errNo, onceward.InTx()); err == nil || err.Error() != errNo.Error() {
			t.Errorf("%s: got %v", name, err)
		}
		wantRows(name+", rolled back", 0)
		must(t, errors.Join(call(name, work, nil, onceward.InTx()), call(name, work, nil, onceward.InTx())))
		wantRows(name+", called twice", 1)
	}

	for name, work := range map[string]func(context.Context) error{
		"the pool":            func(ctx context.Context) error { return create(orm.WithContext(ctx)) },
		"its own transaction": func(ctx context.Context) error { return orm.WithContext(ctx).Transaction(create) },
		"Exec": func(ctx context.Context) error {
			return orm.WithContext(ctx).Exec("INSERT INTO parcels (name) VALUES ('')").Error
		},
		"Scan": func(ctx context.Context) error {
			return orm.WithContext(ctx).Raw("INSERT INTO parcels (name) VALUES ('') RETURNING id").Scan(new(int64)).Error
		},
		"Connection": func(ctx context.Context) error { return db.Tx(ctx).Connection(create) },
		"Begin":      func(ctx context.Context) error { return create(db.Tx(ctx).Begin()) },
		"Commit, its error ignored": func(ctx context.Context) error {
			defer db.Tx(ctx).Commit()
			return create(db.Tx(ctx))
		},
	} {
		if call(name, work, nil, onceward.InTx()) == nil {
			t.Errorf("%s: no error", name)
		}
		wantRows(name, 0)
	}

	for _, work := range []func(context.Context) error{
		func(ctx context.Context) error { return create(db.Tx(ctx)) },
		func(ctx context.Context) error { return db.Tx(ctx).Transaction(create) },
	} {
		if err := call("no InTx", work, nil); err == nil || !strings.Contains(err.Error(), "InTx") {
			t.Errorf("a call with no transaction got %v", err)
		}
		wantRows("with no transaction", 0)
	}
	must(t, call("plain", func(ctx context.Context) error { return create(orm.WithContext(ctx)) }, nil))
	wantRows("the pool, in a call with no transaction", 1)
}
