package inventory

import (
	"fmt"
	"math/big"
	"math/bits"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// Bytes is an amount of host or GPU memory.
type Bytes int64

// Sizes are powers of 1024.
const (
	KiB Bytes = 1 << (10 * (iota + 1))
	MiB
	GiB
	TiB
	PiB
)

var (
	sizePattern    = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(\d+\.?\d*|\.\d+) ?(?:([kmgtp])(?:i?b)?|(b))?$`) })
	decimalPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(\d+\.?\d*|\.\d+)$`) })
)

// ParseBytes reads 512M, 8G, 8gb or 1.5GiB. Of bare numbers only 0 is unambiguous.
func ParseBytes(text string) (Bytes, error) {
	match := sizePattern().FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if match == nil {
		return 0, fmt.Errorf("%q is not a size; write it like 512M or 8G", text)
	}
	unit := Bytes(1)
	if match[2] != "" {
		unit <<= 10 * (strings.Index("kmgtp", match[2]) + 1)
	}
	amount, ok := scaleUp(match[1], int64(unit), int64(16*PiB))
	if !ok {
		return 0, fmt.Errorf("%q is too large a size", text)
	}
	if amount != 0 && match[2] == "" && match[3] == "" {
		return 0, fmt.Errorf("%q has no unit; write %[2]sM or %[2]sG", text, match[1])
	}
	return Bytes(amount), nil
}

// String gives the size in its largest unit, to one decimal place. It rounds down, so that a size
// quoted as available can be asked for.
func (b Bytes) String() string {
	for i, unit := range []Bytes{PiB, TiB, GiB, MiB, KiB} {
		if b >= unit {
			return decimal(int64(b/unit*1000+b%unit*10/unit*100)) + "PTGMK"[i:i+1]
		}
	}
	return strconv.FormatInt(int64(b), 10) + "B"
}

// UnmarshalTOML lets configuration files hold sizes.
func (b *Bytes) UnmarshalTOML(value any) (err error) {
	*b, err = ParseBytes(fmt.Sprint(value))
	return err
}

// MilliCPU counts thousandths of a CPU.
type MilliCPU int64

// OneCPU is one logical CPU.
const OneCPU MilliCPU = 1000

// ParseCPUs reads a possibly fractional count of CPUs, rounded up to a thousandth.
func ParseCPUs(text string) (MilliCPU, error) {
	amount, ok := scaleUp(strings.TrimSpace(text), int64(OneCPU), 1e9)
	if !ok {
		return 0, fmt.Errorf("%q is not a number of CPUs; write it like 4 or 0.5", text)
	}
	return MilliCPU(amount), nil
}

func (c MilliCPU) String() string { return decimal(int64(c)) }

// Float is for output only.
func (c MilliCPU) Float() float64 { return float64(c) / float64(OneCPU) }

// Ceil rounds up to whole CPUs.
func (c MilliCPU) Ceil() int { return int((c + OneCPU - 1) / OneCPU) }

// UnmarshalTOML lets configuration files hold CPU counts.
func (c *MilliCPU) UnmarshalTOML(value any) (err error) {
	*c, err = ParseCPUs(fmt.Sprint(value))
	return err
}

// Share is an amount of GPU: a fraction of one, or a count of whole ones.
type Share int64

// WholeGPU divides exactly into thousandths, into MIG's sevenths and into any count of shards up to 28.
const WholeGPU Share = 128 * 27 * 125 * 7 * 11 * 13 * 17 * 19 * 23

// MaxGPUsPerNode bounds a node's inventory, and so a request.
const MaxGPUsPerNode = 64

// ParseGPUs reads a count of whole GPUs, or a fraction of one, rounded up to a thousandth.
func ParseGPUs(text string) (Share, error) {
	thousandths, ok := scaleUp(strings.TrimSpace(text), 1000, 1e9)
	if !ok {
		return 0, fmt.Errorf("%q is not a number of GPUs; write a count such as 2, or a share of one such as 0.25", text)
	}
	if thousandths > 1000 && thousandths%1000 != 0 {
		return 0, fmt.Errorf("%s GPUs is neither whole GPUs nor a share of one; ask for %d or %d",
			text, thousandths/1000, thousandths/1000+1)
	}
	return Share(thousandths) * (WholeGPU / 1000), nil
}

// GPUs is n whole GPUs.
func GPUs(n int) Share { return Share(n) * WholeGPU }

// Devices is how many GPUs the amount touches.
func (s Share) Devices() int { return int((s + WholeGPU - 1) / WholeGPU) }

// Each is the share that the amount takes of each GPU that it touches.
func (s Share) Each() Share { return min(s, WholeGPU) }

// Partial reports whether the amount is part of one GPU.
func (s Share) Partial() bool { return s > 0 && s < WholeGPU }

// Float is for output only.
func (s Share) Float() float64 { return float64(s) / float64(WholeGPU) }

func (s Share) String() string { return decimal(int64((s + WholeGPU/2000) / (WholeGPU / 1000))) }

// Scale multiplies a per-GPU amount by a share, rounding down. Neither may be negative.
func Scale[T ~int64](perGPU T, s Share) T {
	high, low := bits.Mul64(uint64(perGPU), uint64(s))
	scaled, _ := bits.Div64(high, low, uint64(WholeGPU))
	return T(scaled)
}

// scaleUp multiplies a decimal numeral by unit without floating point, rounding up.
func scaleUp(numeral string, unit, limit int64) (int64, bool) {
	if len(numeral) > 40 || !decimalPattern().MatchString(numeral) {
		return 0, false
	}
	whole, fraction, _ := strings.Cut(numeral, ".")
	value, _ := new(big.Int).SetString(whole+fraction, 10)
	divisor := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(len(fraction))), nil)
	value.Mul(value, big.NewInt(unit)).Add(value, divisor).Sub(value, big.NewInt(1)).Div(value, divisor)
	return value.Int64(), value.Cmp(big.NewInt(limit)) <= 0
}

func decimal(thousandths int64) string {
	return strconv.FormatFloat(float64(thousandths)/1000, 'f', -1, 64)
}
