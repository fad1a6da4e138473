package folder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"os/user"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/onceward/onceward/journal/hdfsfs"
)

const (
	// connectTimeout bounds each dial, and the wait for the NameNode's first answer.
	connectTimeout = 10 * time.Second
	// silenceTimeout bounds each later wait for a server.
	silenceTimeout = time.Minute
)

// A location is what an HDFS URL says.
type location struct{ user, address, dir string }

// parseHDFS quotes no part of the URL, which may hold a password.
func parseHDFS(name string) (location, error) {
	invalid := func(why string) (location, error) {
		return location{}, fmt.Errorf("%w: the URL %s; %s", ErrInvalid, why, forms)
	}
	u, err := url.Parse(name)
	if err != nil {
		return invalid("is malformed")
	}
	_, hasPassword := u.User.Password()
	port, err := strconv.ParseUint(u.Port(), 10, 16)
	switch {
	case hasPassword:
		return invalid("has a password, and HDFS takes none")
	case u.Hostname() == "":
		return invalid("has no host")
	case strings.Contains(u.Host, ","):
		return invalid("has more than one host")
	case err != nil || port == 0:
		return invalid("needs the NameNode's port, such as 8020")
	case strings.ContainsAny(name, "?#"):
		return invalid("takes no parameters (in a path, ? is %3F and # is %23)")
	case u.Path == "":
		return invalid("has no path")
	}
	return location{u.User.Username(), u.Host, path.Clean(u.Path)}, nil
}

// actingUser picks the user as Hadoop's own client does, unless the URL has one.
func (l location) actingUser() (string, error) {
	if name := cmp.Or(l.user, os.Getenv("HADOOP_USER_NAME")); name != "" {
		return name, nil
	}
	current, err := user.Current()
	if err != nil {
		return "", fmt.Errorf("name a user in the URL or in HADOOP_USER_NAME: %w", err)
	}
	return current.Username, nil
}

func openHDFS(ctx context.Context, name string, takeOver bool) (*Folder, error) {
	l, err := parseHDFS(name)
	if err != nil {
		return nil, err
	}
	if l.user, err = l.actingUser(); err != nil {
		return nil, err
	}
	f := &Folder{Dir: l.dir, name: "hdfs://" + l.address + l.dir}
	if err := f.connect(ctx, l); err != nil {
		_ = f.Close() // it has written nothing
		return nil, err
	}
	if takeOver {
		f.FS = hdfsfs.New(f.client, hdfsfs.TakeOver())
	} else {
		f.FS = hdfsfs.New(f.client)
	}
	return f, nil
}

// connect also looks for the folder, since the client's handshake awaits no answer.
func (f *Folder) connect(ctx context.Context, l location) (err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, connectTimeout, fmt.Errorf("no answer in %v", connectTimeout))
	defer cancel()

	// The client takes no context, so ctx ends the wait by closing the connection.
	// Once connected it must not: an interrupted command has a lock to release.
	dialer := &net.Dialer{Timeout: connectTimeout}
	var keep func() bool
	dialNameNode := func(later context.Context, network, address string) (net.Conn, error) {
		if keep != nil {
			return dialer.DialContext(later, network, address)
		}
		conn, err := dialer.DialContext(ctx, network, address)
		if err == nil {
			keep = context.AfterFunc(ctx, func() { _ = conn.Close() })
		}
		return conn, err
	}

	var info fs.FileInfo
	f.client, err = hdfs.NewClient(hdfsfs.Bounded(hdfs.ClientOptions{
		Addresses: []string{l.address}, User: l.user,
		NamenodeDialFunc: dialNameNode, DatanodeDialFunc: dialer.DialContext,
	}, silenceTimeout))
	if err == nil {
		info, err = f.client.Stat(l.dir)
		keep()
	}
	err = cmp.Or(context.Cause(ctx), err)
	switch {
	case err == nil, errors.Is(err, fs.ErrNotExist):
		return f.check(info, err)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("the user %s may not read %s: name another in the URL or in HADOOP_USER_NAME", l.user, f)
	default:
		return fmt.Errorf("the NameNode at %s: %w", l.address, err)
	}
}
