package hdfsfs

import (
	"context"
	"errors"
	"io"
	"net"
	"time"

	"github.com/colinmarc/hdfs/v2"
)

// Bounded returns options for a client that gives up on a server which has been
// silent for the timeout. By default a client waits for ever, and its own
// deadlines leave out dials and some handshakes.
func Bounded(options hdfs.ClientOptions, timeout time.Duration) hdfs.ClientOptions {
	options.NamenodeDialFunc = boundDial(options.NamenodeDialFunc, timeout)
	options.DatanodeDialFunc = boundDial(options.DatanodeDialFunc, timeout)
	return options
}

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

func boundDial(dial dialFunc, timeout time.Duration) dialFunc {
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return boundedConn{conn, timeout}, nil
	}
}

// A boundedConn may be idle: the client reads only while an answer is due.
type boundedConn struct {
	net.Conn
	timeout time.Duration
}

func (c boundedConn) Read(b []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(c.timeout)); err != nil {
		return 0, err
	}
	n, err := c.Conn.Read(b)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF // or the client dials a DataNode that hangs up, for ever
	}
	return n, err
}

func (c boundedConn) Write(b []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(c.timeout)); err != nil {
		return 0, err
	}
	return c.Conn.Write(b)
}
