package oncegorm_test

import (
	"context"
	"fmt"

	"gorm.io/gorm"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/contrib/oncegorm"
)

func ExampleDB_Tx() {
	type Order struct{ ID, Cents int64 }
	var (
		orm *gorm.DB
		g   *onceward.Guard // its store is from sqlstore, in the same database
	)
	db, err := oncegorm.New(orm)
	if err != nil {
		panic(err)
	}
	fmt.Println(onceward.Do(context.Background(), g, "order", "cart-7", func(ctx context.Context) (Order, error) {
		order := Order{Cents: 500}
		err := db.Tx(ctx).Create(&order).Error
		return order, err
	}, onceward.InTx()))
}
