package storeurl

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9/logging"

	"github.com/onceward/onceward/store/redisstore"
)

// The driver has one logger for the process, which writes to standard error in
// a format of its own. The Guard logs each fault anyway.
var silenceRedis = sync.OnceFunc(logging.Disable)

func openRedis(ctx context.Context, url string, log *slog.Logger) (Store, error) {
	silenceRedis()
	store, err := redisstore.Open(ctx, url, redisstore.Logger(log))
	if err == nil {
		return store, nil
	}
	if cause, bad := strings.CutPrefix(err.Error(), "redisstore: bad URL: "); bad {
		return nil, fmt.Errorf("%w: %s", ErrInvalid, cause)
	}
	return nil, err
}
