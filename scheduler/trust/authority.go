// Package trust is a cluster's certificate authority, its registry of machines, and the tokens that add one.
//
// A certificate counts only while its key is in the registry, so revoking one takes effect at once.
package trust

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"errors"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
)

const (
	// serverName is in every controller's certificate, so that a controller's address may change.
	serverName    = "controller.tessel"
	authorityLife = 100 * 365 * 24 * time.Hour
	// backdating lets a machine whose clock is behind use a new certificate.
	backdating = 24 * time.Hour
)

// Key is a public key, as text.
type Key string

// keyOf gives a public key's text.
func keyOf(public ed25519.PublicKey) Key { return Key(base64.RawStdEncoding.EncodeToString(public)) }

// Public fails for text that is not a key.
func (k Key) Public() (ed25519.PublicKey, error) {
	public, err := base64.RawStdEncoding.Strict().DecodeString(string(k))
	if err != nil || len(public) != ed25519.PublicKeySize || keyOf(public) != k {
		return nil, errors.New("that is not an Ed25519 public key")
	}
	return public, nil
}

// Secret is the seed of a private key.
type Secret []byte

// NewSecret is random.
func NewSecret() Secret {
	secret := make(Secret, ed25519.SeedSize)
	_, _ = rand.Read(secret) // It cannot fail.
	return secret
}

func (s Secret) private() ed25519.PrivateKey { return ed25519.NewKeyFromSeed(s) }

func (s Secret) public() ed25519.PublicKey { return ed25519.PublicKey(s.private()[ed25519.SeedSize:]) }

// Key is the secret's public half.
func (s Secret) Key() Key { return keyOf(s.public()) }

// Certificate is in DER.
type Certificate []byte

// Authority signs the cluster's certificates.
type Authority struct {
	Secret      Secret      `json:"secret"`
	Certificate Certificate `json:"certificate"`
}

// NewAuthority makes a cluster's one authority.
func NewAuthority(now time.Time) (*Authority, error) {
	secret, own := NewSecret(), template("Tessel", now, authorityLife)
	own.IsCA, own.BasicConstraintsValid, own.MaxPathLenZero, own.KeyUsage = true, true, true, x509.KeyUsageCertSign
	certificate, err := x509.CreateCertificate(rand.Reader, own, own, secret.public(), secret.private())
	return &Authority{secret, certificate}, err
}

func template(name string, now time.Time, life time.Duration, uses ...x509.ExtKeyUsage) *x509.Certificate {
	return &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: now.Add(-backdating), NotAfter: now.Add(life),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: uses,
	}
}

func (a *Authority) sign(certificate *x509.Certificate, key Key) (Certificate, error) {
	own, err := x509.ParseCertificate(a.Certificate)
	public, keyErr := key.Public()
	if err := errors.Join(err, keyErr); err != nil {
		return nil, err
	}
	return x509.CreateCertificate(rand.Reader, certificate, own, public, a.Secret.private())
}

// Issue gives a machine's certificate, with which it cannot pass for a controller.
func (a *Authority) Issue(name inventory.NodeName, key Key, now time.Time, life time.Duration) (Certificate, error) {
	return a.sign(template(string(name), now, life, x509.ExtKeyUsageClientAuth), key)
}

// Standby is the name under which one controller reaches another. It is not one that a machine can have.
const Standby inventory.NodeName = "(standby)"

// ForStandby gives credentials that are good for as long as their process runs.
func (a *Authority) ForStandby(now time.Time) (Credentials, error) {
	secret := NewSecret()
	certificate, err := a.Issue(Standby, secret.Key(), now, authorityLife)
	return Credentials{secret, certificate, PinOf(a.Certificate)}, err
}

// Pin is enough of a hash to recognise an authority by.
type Pin [20]byte

// PinOf hashes an authority's certificate.
func PinOf(authority Certificate) Pin {
	sum := sha256.Sum256(authority)
	return Pin(sum[:len(Pin{})])
}

// Holder is who a certificate says that it is for. Name is empty unless the authority signed it.
type Holder struct {
	Name inventory.NodeName
	Key  Key
}

// HolderOf reads the other end of a connection, which has proved that it has the key.
func (a *Authority) HolderOf(state *tls.ConnectionState, now time.Time) (holder Holder, err error) {
	if len(state.PeerCertificates) == 0 {
		return holder, errors.New("it gave no certificate")
	}
	leaf := state.PeerCertificates[0]
	public, isEd25519 := leaf.PublicKey.(ed25519.PublicKey)
	if !isEd25519 {
		return holder, errors.New("its certificate is not of this cluster")
	}
	holder.Key = keyOf(public)
	if leaf.Subject.CommonName == "" {
		return holder, nil
	}
	if err := verify(leaf, a.Certificate, x509.VerifyOptions{CurrentTime: now, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}); err != nil {
		return Holder{}, err
	}
	holder.Name = inventory.NodeName(leaf.Subject.CommonName)
	return holder, nil
}

func verify(leaf *x509.Certificate, authority Certificate, options x509.VerifyOptions) error {
	root, err := x509.ParseCertificate(authority)
	if err != nil {
		return err
	}
	options.Roots = x509.NewCertPool()
	options.Roots.AddCert(root)
	_, err = leaf.Verify(options)
	return err
}

// ServerConfig has a key that lives only in this process. A handshake fails unless admit passes its other end.
func (a *Authority) ServerConfig(now time.Time, admit func(Holder) error) (*tls.Config, error) {
	secret, own := NewSecret(), template(serverName, now, authorityLife, x509.ExtKeyUsageServerAuth)
	own.DNSNames = []string{serverName}
	certificate, err := a.sign(own, secret.Key())
	return &tls.Config{
		MinVersion: tls.VersionTLS13, ClientAuth: tls.RequireAnyClientCert, SessionTicketsDisabled: true,
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate, a.Certificate}, PrivateKey: secret.private()}},
		VerifyConnection: func(state tls.ConnectionState) error {
			holder, err := a.HolderOf(&state, time.Now())
			if err != nil {
				return err
			}
			return admit(holder)
		},
	}, err
}
