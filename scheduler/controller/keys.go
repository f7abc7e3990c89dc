package controller

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

const maxKeyBytes = 128

type userKey struct {
	user job.UID
	key  job.Key
}

// digestOf leaves out the environment, which differs a little each time that a shell is opened. A client that gives
// terms has the variables that were set by hand there, and a --begin as it was typed, since +2h is a new time at each try.
func digestOf(s job.Submission, hold bool, terms []job.Raw) job.Digest {
	if s.Key == "" {
		return ""
	}
	if len(terms) > 0 {
		s.Request.Begin = time.Time{}
	}
	origin := &s.Request.Origin
	s.Owner, s.Files.Preface, s.Program[1] = job.User{}, "", job.Hash{}
	s.Files.Git, s.Files.Snapshot.ID = job.Git{}, job.Hash{} // The first job may have written a file since.
	text, _ := json.Marshal(s)                               // The request was checked, so it has no value that could fail.
	sum := sha256.Sum256(fmt.Appendf(text, "%t %q %q %q %t %t", hold, terms, origin.Features, origin.AfterNames, origin.Packs, origin.AllGPUs))
	return job.Digest(hex.EncodeToString(sum[:8]))
}

// checkRepeat refuses other work under the key of a job.
func (s *submitter) checkRepeat(ctx context.Context, id job.ID, again *job.Submission) error {
	first, err := s.find(ctx, id)
	if err != nil {
		return err
	}
	alike := first.Digest == again.Digest
	if first.Digest == "" { // Release 1 stored none, so only what no edit or rule can change is compared.
		alike = first.Program[0] == again.Program[0] && first.Program[2] == again.Program[2] && first.Files.Folder == again.Files.Folder &&
			slices.Equal(first.Request.Array.Ranges, again.Request.Array.Ranges)
	}
	if !alike {
		return Invalid(fmt.Errorf("the key %q made job %s, which runs something else or asks for something else; give each job its own --key", again.Key, id))
	}
	return nil
}

func (s *submitter) jobWithKey(ctx context.Context, key userKey) (job.ID, error) {
	if key.key == "" {
		return job.ID{}, nil
	}
	if id, found := s.keys[key]; found {
		return id, nil
	}
	return s.Store.JobWithKey(ctx, key.user, key.key)
}
