package trust

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base32"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
)

// errWrongCluster means that what answered is not the controller that was meant.
var errWrongCluster = errors.New("it is not a controller of this cluster")

// Credentials are what one end needs to reach a controller, and to know that it has.
type Credentials struct {
	Secret      Secret      `json:"secret"`
	Certificate Certificate `json:"certificate"`
	Authority   Pin         `json:"authority"`
}

// Check finds credentials that are damaged.
func (c *Credentials) Check() error {
	_, err := x509.ParseCertificate(c.Certificate)
	if len(c.Secret) != ed25519.SeedSize {
		return errors.New("the key is damaged")
	}
	return err
}

// Expires gives the certificate's expiry time, or zero if the certificate cannot be parsed.
func (c *Credentials) Expires() time.Time {
	if parsed, err := x509.ParseCertificate(c.Certificate); err == nil {
		return parsed.NotAfter
	}
	return time.Time{}
}

// ClientConfig trusts the pinned authority alone.
func (c *Credentials) ClientConfig() *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13, ServerName: serverName,
		Certificates: []tls.Certificate{{Certificate: [][]byte{c.Certificate}, PrivateKey: c.Secret.private()}},
		// The usual check needs the authority in advance, and this end has only its hash.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			chain := state.PeerCertificates
			if len(chain) != 2 || PinOf(chain[1].Raw) != c.Authority {
				return errWrongCluster
			}
			if err := verify(chain[0], chain[1].Raw, x509.VerifyOptions{DNSName: serverName}); err != nil {
				return fmt.Errorf("%w, or a clock is wrong by more than a day: %w", errWrongCluster, err)
			}
			return nil
		},
	}
}

// Membership is what an enrolled machine keeps.
type Membership struct {
	Name inventory.NodeName `json:"name"`
	// Controllers are TCP addresses, of which one answers at a time.
	Controllers []string `json:"controllers"`
	Credentials
}

var tokenText = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)

// MarshalText keeps it short in a file.
func (p Pin) MarshalText() ([]byte, error) { return []byte(tokenText.EncodeToString(p[:])), nil }

// UnmarshalText reads what MarshalText wrote.
func (p *Pin) UnmarshalText(text []byte) error {
	raw, err := tokenText.DecodeString(string(text))
	if err != nil || len(raw) != len(p) {
		return errors.New("that is not the hash of an authority")
	}
	*p = Pin(raw)
	return nil
}

// Token lets one machine join. It is the seed of a key, so its holder is known from the handshake on, and
// the controller stores nothing that could be used in its place.
type Token struct {
	seed      [20]byte
	Authority Pin
}

// NewToken is random.
func NewToken(authority Pin) Token {
	token := Token{Authority: authority}
	_, _ = rand.Read(token.seed[:]) // It cannot fail.
	return token
}

func (t Token) String() string {
	return tokenText.EncodeToString(t.seed[:]) + "." + tokenText.EncodeToString(t.Authority[:])
}

// ParseToken reads what String gave.
func ParseToken(text string) (token Token, err error) {
	first, pin, _ := strings.Cut(strings.TrimSpace(text), ".")
	seed, err := tokenText.DecodeString(first)
	if err != nil || len(seed) != len(token.seed) || token.Authority.UnmarshalText([]byte(pin)) != nil {
		return token, errors.New("that is not a whole token; copy all of the line that `tessel token` prints")
	}
	copy(token.seed[:], seed)
	return token, nil
}

func (t Token) secret() Secret {
	sum := sha256.Sum256(t.seed[:])
	return sum[:]
}

// Key is the token's public key, which is all that the controller stores of it.
func (t Token) Key() Key { return t.secret().Key() }

// Credentials have a certificate with no name, which is good only for joining.
func (t Token) Credentials(now time.Time) (Credentials, error) {
	secret, own := t.secret(), template("", now, time.Hour, x509.ExtKeyUsageClientAuth)
	certificate, err := x509.CreateCertificate(rand.Reader, own, own, secret.public(), secret.private())
	return Credentials{secret, certificate, t.Authority}, err
}
