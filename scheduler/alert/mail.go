package alert

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/wneessen/go-mail"
)

// errNoSuchRecipient means that trying again would not help.
var errNoSuchRecipient = errors.New("the server has no such recipient")

func sendMail(ctx context.Context, settings *Settings, messages []Message) error {
	const mostLines = 1000
	lines, letter := compose(messages, mostLines, func(name string) string { return `"` + name + `"` }), mail.NewMsg()
	if err := letter.To(string(messages[0].To)); err != nil {
		return errors.Join(errNoSuchRecipient, err)
	}
	if err := letter.From(settings.From); err != nil {
		return err
	}
	// A mail reader would decode such a word, though it is only part of a job's name.
	letter.Subject(fmt.Sprintf("Tessel: %.150s", strings.ReplaceAll(lines[0], "=?", "= ?")))
	letter.SetGenHeader("Auto-Submitted", "auto-generated")
	if first := &messages[0]; len(messages) == 1 {
		lines = append(lines, "", "That was at "+first.At.Local().Format("2006-01-02 15:04:05 MST")+".")
		if first.Job.Number != 0 {
			lines = append(lines, fmt.Sprintf("`tessel show %s` says more.", first.Job.Word()))
		}
	}
	letter.SetBodyString(mail.TypeTextPlain, strings.Join(lines, "\n")+"\n")
	client, err := newMailClient(settings.SMTP)
	if err == nil {
		err = client.DialAndSendWithContext(ctx, letter)
	}
	if refusal, is := errors.AsType[*mail.SendError](err); is && refusal.Reason == mail.ErrSMTPRcptTo && !refusal.IsTemp() {
		return errors.Join(errNoSuchRecipient, err)
	}
	return err
}

// newMailClient uses STARTTLS where the server offers it, and sends a password only over TLS.
func newMailClient(address string) (*mail.Client, error) {
	server, err := url.Parse(address)
	if err != nil {
		return nil, errors.New("the mail server is not a URL")
	}
	port, _ := strconv.Atoi(server.Port()) // With none, it is the scheme's own.
	options := []mail.Option{mail.WithTLSPolicy(mail.TLSOpportunistic), mail.WithPort(cmp.Or(port, mail.DefaultPort))}
	if server.Scheme == "smtps" {
		options = []mail.Option{mail.WithSSL(), mail.WithPort(cmp.Or(port, mail.DefaultPortSSL))}
	}
	if password, given := server.User.Password(); given {
		options = append(options, mail.WithTLSPolicy(mail.TLSMandatory), mail.WithSMTPAuth(mail.SMTPAuthAutoDiscover),
			mail.WithUsername(server.User.Username()), mail.WithPassword(password))
	}
	return mail.NewClient(server.Hostname(), options...)
}
