//go:build prelude

// The names that samples in the docs may use without declaring them. This file
// is only type-checked. It is not in testdata, so that go mod tidy sees it.
package main

// Every sample gets these imports.
import (
	"context"
	"database/sql"
	_ "encoding/json"
	_ "errors"
	_ "fmt"
	_ "log/slog"
	"net/http"
	"net/http/httputil"
	_ "os"
	_ "path/filepath"
	_ "reflect"
	_ "runtime/trace"
	_ "slices"
	_ "strings"
	_ "sync/atomic"
	_ "testing"
	_ "time"

	"connectrpc.com/connect"
	_ "github.com/colinmarc/hdfs/v2"
	_ "github.com/hashicorp/go-retryablehttp"
	_ "github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/nats-io/nats.go/jetstream"
	_ "github.com/prometheus/client_golang/prometheus"
	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/redis/go-redis/v9"
	"github.com/twmb/franz-go/pkg/kgo"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	_ "google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"
	"gorm.io/gorm"

	"github.com/onceward/onceward"
	_ "github.com/onceward/onceward/config"
	_ "github.com/onceward/onceward/console"
	"github.com/onceward/onceward/consumer"
	_ "github.com/onceward/onceward/contrib/onceamqp"
	_ "github.com/onceward/onceward/contrib/onceconnect"
	_ "github.com/onceward/onceward/contrib/oncegorm"
	_ "github.com/onceward/onceward/contrib/oncegrpc"
	_ "github.com/onceward/onceward/contrib/oncekafka"
	_ "github.com/onceward/onceward/contrib/oncenats"
	_ "github.com/onceward/onceward/contrib/onceotel"
	_ "github.com/onceward/onceward/contrib/onceprom"
	_ "github.com/onceward/onceward/examples/mapstore"
	"github.com/onceward/onceward/flow"
	"github.com/onceward/onceward/journal"
	_ "github.com/onceward/onceward/journal/hdfsfs"
	_ "github.com/onceward/onceward/oncehttp"
	_ "github.com/onceward/onceward/onceproto"
	_ "github.com/onceward/onceward/oncetest"
	"github.com/onceward/onceward/outbox"
	_ "github.com/onceward/onceward/store/memstore"
	_ "github.com/onceward/onceward/store/pgxstore"
	_ "github.com/onceward/onceward/store/redisstore"
	_ "github.com/onceward/onceward/store/sqlitestore"
	_ "github.com/onceward/onceward/store/sqlstore"
	_ "github.com/onceward/onceward/store/storetest"
)

type (
	Order struct {
		ID    string
		Cents int64
	}
	Receipt struct{ ID, Order, Charge string }
)

var (
	ctx   context.Context
	g     *onceward.Guard
	store onceward.Store
	j     *journal.Journal[Order]
	box   *outbox.Outbox[Order]
	c     *consumer.Consumer[Order]
	order Order

	charge                      func(context.Context, Order) (Receipt, error)
	findCharge                  func(context.Context, string) (Receipt, bool, error)
	refund                      func(context.Context, Receipt) error
	save, ship, notify, process func(context.Context, Order) error
	upsert                      func(context.Context, string, Order) error
)

// HTTP.
var (
	toUpstream func(*httputil.ProxyRequest)

	mux       *http.ServeMux
	w         http.ResponseWriter
	r         *http.Request
	url, body string

	authenticate, recoverPanics func(http.Handler) http.Handler
	callBank                    func(context.Context) error
	userID                      func(context.Context) string
)

// Databases.
var (
	db     *sql.DB
	tx     *sql.Tx
	orm    *gorm.DB
	pool   *pgxpool.Pool
	client *redis.Client
)

// Brokers.
var (
	js             jetstream.JetStream
	conn, deadConn *amqp.Connection
	producer       *kgo.Client

	handleNATS  func(context.Context, jetstream.Msg) error
	handleAMQP  func(context.Context, amqp.Delivery) error
	handleKafka func(context.Context, *kgo.Record) error
)

// Annotations. The decorator is the one generated in examples/email.
type (
	User         struct{ ID int }
	EmailService struct {
		send func(context.Context, User, string) (string, error)
	}
)

var (
	user   User
	emails *IdempotentEmailService
)

// Flows. The shop is that of examples/checkout.
type (
	Charge struct{ ID string }
	shop   struct {
		orders   *flow.Flow[Order, Receipt]
		ship     func(context.Context, Order) error
		payments struct {
			charge func(context.Context, string, Order) (Charge, error)
			find   func(context.Context, string) (Charge, error)
			cancel func(context.Context, string) error
			refund func(context.Context, Charge) error
		}
	}
)

var (
	antiques    *shop
	checkout    *flow.Flow[Order, Receipt]
	errNoCharge error
)

// gRPC.
var (
	recoverCall, authenticateCall grpc.UnaryServerInterceptor
	tlsCredentials                credentials.TransportCredentials
	findReceipt                   func(context.Context, string) (*structpb.Value, error)
)

// Connect. shopconnect stands for a generated package.
var (
	checkToken  connect.Interceptor
	shopService any
	shopconnect struct {
		NewShopHandler func(any, ...connect.HandlerOption) (string, http.Handler)
		NewShopClient  func(connect.HTTPClient, string, ...connect.ClientOption) any
	}
)

// Protobuf.
var svc interface {
	Quote(context.Context, *structpb.Struct) (*structpb.Value, error)
}
