package alert

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// post is a promise to operators' programs: fields are only ever added. Slack and Mattermost read only Text.
type post struct {
	Text  string             `json:"text"`
	Event job.EventKind      `json:"event"`
	At    string             `json:"at"`
	Job   job.ID             `json:"job,omitzero"`
	User  string             `json:"user,omitempty"`
	Node  inventory.NodeName `json:"node,omitempty"`
	GPU   string             `json:"gpu,omitempty"`
	Count int                `json:"count"`
}

// inert keeps text from being a mention or a hidden link. Slack has those in angle brackets, and Mattermost after an @.
var inert = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@\u200b", "](", "]\u200b(")

func asCode(name string) string { return "`" + strings.ReplaceAll(name, "`", "'") + "`" }

func postToChat(ctx context.Context, address string, messages []Message) error {
	const mostLines = 20
	first := &messages[0]
	body := post{Text: inert.Replace(strings.Join(compose(messages, mostLines, asCode), "\n")), At: first.At.Local().Format("2006-01-02T15:04:05.000-07:00"), Count: len(messages)}
	if body.Event = digestEvent; !slices.ContainsFunc(messages, func(m Message) bool { return m.Event != first.Event }) {
		body.Event = first.Event
	}
	if len(messages) == 1 {
		body.Job, body.User, body.Node, body.GPU = first.Job, first.User, first.Node, first.GPU
	}
	data, _ := json.Marshal(body) // It has no value that could fail.
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(data))
	if err != nil {
		return errors.New("the webhook is not a URL")
	}
	request.Header.Set("Content-Type", "application/json")
	// A redirect would turn the post into a GET, which delivers nothing.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if failure, is := errors.AsType[*url.Error](err); is { // Its own text has the URL, which is a secret.
		return failure.Err
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the webhook answered %s", response.Status)
	}
	return nil
}
