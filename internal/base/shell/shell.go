// Package shell writes and reads the words of a command line. Every command
// that collsim prints is quoted here, so that it is safe to paste.
package shell

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Word quotes s if a shell would take it apart, expand it or run it.
func Word(s string) string {
	if s != "" && strings.Trim(s, plain) == "" {
		return s
	}
	// The only failure is a NUL byte, which no argument can hold.
	quoted, _ := syntax.Quote(strings.ReplaceAll(s, "\x00", "\uFFFD"), syntax.LangBash)
	if quoted == s {
		return "'" + s + "'" // it may hold a ! or a ^, which an interactive shell expands
	}
	if strings.HasPrefix(quoted, `"`) { // so may this
		return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
	}
	return quoted
}

// plain has the characters that mean nothing to a shell in an argument.
const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%"

// Path is like Word for a file's name, and keeps it from being read as a flag.
func Path(path string) string {
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	return Word(path)
}

// Join quotes each word, and puts spaces between them.
func Join(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = Word(word)
	}
	return strings.Join(quoted, " ")
}
