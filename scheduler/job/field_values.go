package job

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/tessel-scheduler/tessel/inventory"
)

// AtLeast gives a parser of whole numbers.
func AtLeast[T ~int | ~int32](least T) func(string) (T, error) {
	return func(text string) (T, error) {
		number, err := strconv.ParseInt(text, 10, 32)
		if err != nil || T(number) < least {
			return 0, fmt.Errorf("give a whole number, %d or more", least)
		}
		return T(number), nil
	}
}

// AppendList parses items with commas between.
func AppendList[T any](list []T, text string, parse func(string) (T, error)) ([]T, error) {
	for item := range strings.SplitSeq(text, ",") {
		one, err := parse(strings.TrimSpace(item))
		if err != nil {
			return nil, err
		}
		list = append(list, one)
	}
	return list, nil
}

func parseText(text string) (string, error) { return text, nil }

func textOf[T ~string](value T) string { return string(value) }

func formatWarning(w Warning) string { return fmt.Sprint(w.Signal, "@", FormatDuration(w.Before)) }

func parseProfile(text string) (inventory.ProfileName, error) {
	if strings.ContainsAny(text, ",:") {
		return "", errors.New("give one profile, such as 1g.10gb: a job gets one instance, since a CUDA process cannot work across several")
	}
	return inventory.ProfileName(strings.ToLower(text)), nil
}

func parseIsolation(text string) (hard bool, err error) {
	if text != "hard" && text != "any" {
		err = errors.New("give hard, or any")
	}
	return text == "hard", err
}
