package storeurl

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/onceward/onceward/store/sqlstore"
)

var mysqlDatabase = database{
	dialect:  sqlstore.MySQL,
	connect:  connectMySQL,
	hasTable: "SELECT COUNT(*) > 0 FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = ?",
}

func connectMySQL(s server) (*sql.DB, error) {
	config := mysql.NewConfig()
	config.User, config.Passwd, config.DBName = cmp.Or(s.take("user"), s.user), s.password, s.database
	config.Net, config.Addr = "tcp", s.hosts
	if host, port, err := net.SplitHostPort(s.hosts + ":3306"); err == nil {
		config.Addr = net.JoinHostPort(cmp.Or(host, "localhost"), port)
	}
	if socket := s.take("socket"); socket != "" {
		config.Net, config.Addr = "unix", socket
	}
	config.Logger = &mysql.NopLogger{} // the Guard logs each fault, in the user's format
	config.MaxAllowedPacket = 0        // ask the server

	var err error
	if config.Timeout, err = time.ParseDuration(cmp.Or(s.take("timeout"), connectTimeout.String())); err != nil {
		return nil, fmt.Errorf("timeout: %w", err)
	}
	if err := configureMySQLTLS(config, s); err != nil {
		return nil, err
	}
	switch {
	case len(s.params) > 0:
		return nil, fmt.Errorf("mysql:// has no parameter %q; it has table, tls, ssl-mode, ssl-ca, ssl-cert, ssl-key, socket, timeout, user and password",
			slices.Sorted(maps.Keys(s.params))[0])
	case strings.Contains(s.hosts, ","):
		return nil, errors.New("mysql:// takes one host")
	case s.database == "":
		return nil, errors.New("name the database, as in mysql://user@host/shop")
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

// mysqlTLSModes holds the driver's words for tls, and MySQL's own for ssl-mode.
var mysqlTLSModes = map[string]string{
	"false": "false", "disabled": "false",
	"preferred":   "preferred",
	"skip-verify": "skip-verify", "required": "skip-verify",
	"true": "true", "verify_identity": "true",
}

func configureMySQLTLS(config *mysql.Config, s server) error {
	ca, cert, key := s.take("ssl-ca"), s.take("ssl-cert"), s.take("ssl-key")
	fallback := "preferred"
	if ca+cert+key != "" {
		fallback = "true"
	}
	if s.params.Has("tls") && s.params.Has("ssl-mode") {
		return errors.New("give tls or ssl-mode, not both")
	}
	config.TLSConfig = mysqlTLSModes[strings.ToLower(cmp.Or(s.take("tls"), s.take("ssl-mode"), fallback))]
	switch {
	case config.TLSConfig == "":
		return errors.New("tls is true, skip-verify, preferred or false; ssl-mode is VERIFY_IDENTITY, REQUIRED, PREFERRED or DISABLED")
	case ca+cert+key == "":
		return nil
	case config.TLSConfig != "true":
		return errors.New("ssl-ca, ssl-cert and ssl-key go only with tls=true or ssl-mode=VERIFY_IDENTITY")
	}
	config.TLS = &tls.Config{} // the driver adds the server's name
	if ca != "" {
		pem, err := os.ReadFile(ca)
		if err != nil {
			return fmt.Errorf("ssl-ca: %w", err)
		}
		config.TLS.RootCAs = x509.NewCertPool()
		if !config.TLS.RootCAs.AppendCertsFromPEM(pem) {
			return fmt.Errorf("ssl-ca: %q holds no certificate in PEM", ca)
		}
	}
	if cert+key != "" {
		pair, err := tls.LoadX509KeyPair(cert, key)
		if err != nil {
			return fmt.Errorf("ssl-cert and ssl-key: %w", err)
		}
		config.TLS.Certificates = []tls.Certificate{pair}
	}
	return nil
}
