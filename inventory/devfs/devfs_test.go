package devfs

import (
	"slices"
	"testing"
)

func TestParseXID(t *testing.T) {
	for record, want := range map[string]LoggedXID{
		"4,812,93001,-;NVRM: Xid (PCI:0000:61:00): 31, pid=7, name=python, Ch 00000008\n":        {812, "0000:61:00.0", 31, -1},
		"4,9,1,-,caller=T1;NVRM: Xid (PCI:0001:AF:00 GPU-I:05 GPU-CI:00): 94, pid='<unknown>'\n": {9, "0001:af:00.0", 94, 5},
		"12,5,1,-;NVRM: Xid (PCI:0000:61:00): 79, written by a program\n":                        {},
		"4,5,1,-;NVRM: GPU at PCI:0000:61:00: GPU-1\n":                                           {},
	} {
		if got, ok := parseXID(record); ok != (want != LoggedXID{}) || ok && got != want {
			t.Errorf("%q: got %+v, %v", record, got, ok)
		}
	}
}

func TestGuardedMajors(t *testing.T) {
	majors := Majors{"nvidia-frontend": 195, "nvidia-uvm": 510, "nvidia-caps": 236, "nvidia-nvswitch": 234, "nvidia-fs": 233, "drm": 226, "infiniband_verbs": 231}
	if got := majors.Guarded(); !slices.Equal(got, []Major{195, 234, 236, 510}) {
		t.Error(got)
	}
}
