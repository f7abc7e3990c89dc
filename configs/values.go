package configs

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
)

// Address is a TCP address to listen at.
type Address string

// UnmarshalText refuses an address with no port.
func (a *Address) UnmarshalText(text []byte) error {
	_, port, err := net.SplitHostPort(string(text))
	if err != nil || port == "" {
		return fmt.Errorf("%q is not an address; write it as HOST:PORT, or as :PORT for all of this machine's", text)
	}
	if _, err := net.LookupPort("tcp", port); err != nil {
		return fmt.Errorf("%q is not a port; use a number up to 65535", port)
	}
	*a = Address(text)
	return nil
}

// MetricsURL is a page of Prometheus metrics.
type MetricsURL string

// UnmarshalText also takes HOST:PORT.
func (m *MetricsURL) UnmarshalText(text []byte) error {
	address := string(text)
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return fmt.Errorf("%q is not an address; write it like localhost:9400", text)
	}
	if strings.Trim(parsed.Path, "/") == "" {
		parsed.Path = "/metrics"
	}
	*m = MetricsURL(parsed.String())
	return nil
}

// DatabaseURL names a PostgreSQL database, and may hold its password.
type DatabaseURL string

// UnmarshalText never puts the URL in its error, because the URL may hold a password.
func (d *DatabaseURL) UnmarshalText(text []byte) error {
	if parsed, err := url.Parse(string(text)); err != nil || parsed.Scheme != "postgres" && parsed.Scheme != "postgresql" {
		return errors.New("write it like postgres://USER@HOST/DATABASE, with any special character as %XX; leave it out for SQLite")
	}
	*d = DatabaseURL(text)
	return nil
}
