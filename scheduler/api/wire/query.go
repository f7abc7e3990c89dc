package wire

import (
	"github.com/tessel-scheduler/tessel/inventory"
	v1 "github.com/tessel-scheduler/tessel/scheduler/api/tesselv1"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// FromSelector converts a selector.
func FromSelector(s *job.Selector) *v1.Selector {
	return &v1.Selector{
		Ids: Each(s.IDs, FromID), User: s.User, Mine: s.Mine, Name: s.Name,
		States: job.Texts[string](s.States), Queue: string(s.Queue), Ended: s.Ended, Members: s.Members, Recorded: s.Recorded, LatestEnded: int32(s.LatestEnded),
		Records: s.Records, From: fromTime(s.Period.From), To: fromTime(s.Period.To), WithFiles: s.Detail.Files, WithUsage: s.Detail.Usage, WithSteps: s.Detail.Steps, Brief: s.Detail.Brief,
		Since: fromTime(s.Search.Since), Account: job.Printable(s.Search.Account), Node: string(s.Search.Node), Text: []byte(s.Search.Text), Folder: []byte(s.Search.Folder),
	}
}

// ToSelector converts and checks a selector.
func ToSelector(s *v1.Selector) (*job.Selector, error) {
	ids, err := ToIDs(s.GetIds()...)
	if err != nil {
		return nil, err
	}
	selector := &job.Selector{
		IDs: ids, User: s.GetUser(), Mine: s.GetMine(), Name: s.GetName(),
		States: job.Texts[job.State](s.GetStates()), Queue: job.QueueName(s.GetQueue()), Ended: s.GetEnded(), Members: s.GetMembers(), Recorded: s.GetRecorded(), LatestEnded: int(s.GetLatestEnded()),
		Records: s.GetRecords(), Period: job.Period{From: toTime(s.GetFrom()), To: toTime(s.GetTo())},
		Detail: job.Detail{Files: s.GetWithFiles(), Usage: s.GetWithUsage(), Steps: s.GetWithSteps(), Brief: s.GetBrief()},
		Search: job.Search{Since: toTime(s.GetSince()), Account: s.GetAccount(), Node: inventory.NodeName(s.GetNode()), Text: job.Raw(s.GetText()), Folder: job.Raw(s.GetFolder())},
	}
	return selector, selector.Check()
}

// FromOutcome converts an action's result.
func FromOutcome(o job.Outcome) *v1.Outcome {
	return &v1.Outcome{Id: FromID(o.Job), State: string(o.State), Refusal: o.Refusal, Forbidden: o.Forbidden, Note: o.Note}
}

// ToOutcome converts an action's result.
func ToOutcome(o *v1.Outcome) job.Outcome {
	return job.Outcome{Job: ToID(o.GetId()), State: job.State(o.GetState()), Refusal: o.GetRefusal(), Forbidden: o.GetForbidden(), Note: o.GetNote()}
}

// FromNotice converts an event.
func FromNotice(n job.Notice) *v1.Event {
	event := &v1.Event{
		Sequence: int64(n.Sequence), At: fromTime(n.At), Kind: string(n.Kind), Job: FromID(n.Job), Node: string(n.Node), Text: n.Text,
	}
	if n.By != (job.User{}) {
		event.By = fromUser(n.By)
	}
	return event
}

// ToNotice converts an event.
func ToNotice(e *v1.Event) job.Notice {
	return job.Notice{
		Sequence: job.Sequence(e.GetSequence()), At: toTime(e.GetAt()), Kind: job.EventKind(e.GetKind()),
		Job: ToID(e.GetJob()), Node: inventory.NodeName(e.GetNode()), By: toUser(e.GetBy()), Text: e.GetText(),
	}
}

// FromExplanation converts the planner's answer.
func FromExplanation(e *job.Explanation) *v1.ExplainResponse {
	return &v1.ExplainResponse{
		State: string(e.State), Reason: fromReason(e.Reason), StartsNow: e.StartsNow, ExpectedStart: fromTime(e.ExpectedStart),
		Parts: Each(e.Parts, fromPart), Details: e.Details, ExpectedStartIsForecast: e.IsForecast,
		Suggestions: Each(e.Suggestions, func(s job.Suggestion) *v1.Suggestion {
			return &v1.Suggestion{Flags: s.Flags, Now: s.Now, Start: fromTime(s.Start), StartIsForecast: s.IsForecast}
		}),
	}
}

// ToExplanation converts the planner's answer.
func ToExplanation(e *v1.ExplainResponse) job.Explanation {
	return job.Explanation{
		State: job.State(e.GetState()), Reason: toReason(e.GetReason()), StartsNow: e.GetStartsNow(),
		ExpectedStart: toTime(e.GetExpectedStart()), Parts: Each(e.GetParts(), toPart), Details: e.GetDetails(), IsForecast: e.GetExpectedStartIsForecast(),
		Suggestions: Each(e.GetSuggestions(), func(s *v1.Suggestion) job.Suggestion {
			return job.Suggestion{Flags: s.GetFlags(), Now: s.GetNow(), Start: toTime(s.GetStart()), IsForecast: s.GetStartIsForecast()}
		}),
	}
}
