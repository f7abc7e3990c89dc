package configs

import (
	"fmt"
	"math"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// Cluster is the [cluster] table.
type Cluster struct {
	Listen          Address         `toml:"listen"`
	Advertise       []Address       `toml:"advertise"`
	OperatorsFrom   []policy.Glob   `toml:"operators_from"`
	MinUID          MinUID          `toml:"min_uid"`
	CertificateLife CertificateLife `toml:"certificate_life"`
}

func defaultCluster() Cluster {
	return Cluster{MinUID: 1000, CertificateLife: CertificateLife(90 * job.Day)}
}

// MinUID is the lowest uid of an ordinary user.
type MinUID job.UID

// UnmarshalTOML refuses 0, for which there is operators_from.
func (m *MinUID) UnmarshalTOML(value any) error {
	number, whole := value.(int64)
	*m = MinUID(number)
	if !whole || number < 1 || number >= math.MaxUint32 {
		return fmt.Errorf("%#v is not a uid of 1 or more; to trust a machine's root, list the machine in operators_from", value)
	}
	return nil
}

// CertificateLife is how long a machine may stay off before it must join again.
type CertificateLife time.Duration

// UnmarshalText refuses a lifetime that is too short to renew a certificate in.
func (c *CertificateLife) UnmarshalText(text []byte) error {
	life, err := job.ParseDuration(string(text))
	*c = CertificateLife(life)
	if err == nil && life < 10*time.Second {
		return fmt.Errorf("%q is too short to renew in; use 10s or more", text)
	}
	return err
}
